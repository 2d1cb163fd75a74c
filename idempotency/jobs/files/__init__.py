"""Saves a job's working folder and its large results, and brings them back on any host."""
