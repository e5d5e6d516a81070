"""Pure functions on strings, and every word list."""
