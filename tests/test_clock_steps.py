"""The clock of a real PostgreSQL server steps while relays and callers run."""
