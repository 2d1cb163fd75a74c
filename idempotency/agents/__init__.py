"""Tool calls of AI agents."""
