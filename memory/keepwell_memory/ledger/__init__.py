"""The SQL database that holds all that is remembered."""
