"""Per-user indexes in memory, built from the ledger and caught up with it before each read."""
