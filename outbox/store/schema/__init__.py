"""Creating, upgrading and checking the tables."""
