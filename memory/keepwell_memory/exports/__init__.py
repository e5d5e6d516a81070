"""Taking memory out, and bringing it back: exports and backups."""
