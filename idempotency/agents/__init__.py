"""Keeps AI agents' tool calls from acting twice: `tool` for your own loop, else `once_tool`."""
