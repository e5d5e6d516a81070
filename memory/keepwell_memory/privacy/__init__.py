"""Forgetting, and taking memory out: exports and backups."""
