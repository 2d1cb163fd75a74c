"""Running statements: connections of our own, and what differs between databases."""
