"""The statements for lookups, restores, copies and jumps of the clock."""
