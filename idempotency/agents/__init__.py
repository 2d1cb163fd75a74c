"""Tool calls of AI agents: `tool` for your own loop, and a `once_tool` for each framework."""
