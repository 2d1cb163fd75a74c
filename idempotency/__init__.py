"""Calls whose answer the application needs now, made at most once."""
