"""The page functions. Each runs in a thread, and returns a template's name and its values."""
