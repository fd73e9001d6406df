"""Figures, and the sections of each command's report."""
