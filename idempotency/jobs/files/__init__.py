"""Saves a job's working folder and its large results, and restores them on any host."""
