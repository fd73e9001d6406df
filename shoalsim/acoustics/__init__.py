"""From behaving fish to an echogram, and to an estimate of their number."""
