"""Bringing files and documents into the ledger."""
