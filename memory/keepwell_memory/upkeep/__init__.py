"""The ledger's side of upkeep: what waits to be read, and saving what was found."""
