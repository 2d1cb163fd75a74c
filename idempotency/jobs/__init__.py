"""Jobs of named steps, each of which is a wrapped call."""
