"""The statements for lookups, restores, copies and steps of the clock."""
