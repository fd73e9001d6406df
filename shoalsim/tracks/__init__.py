"""Tracks of real fish, from the files that video trackers save."""
