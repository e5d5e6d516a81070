"""Storing messages, facts, relations and entities, and following edits."""
