"""Bringing what an earlier release has stored or exported up to today's format."""
