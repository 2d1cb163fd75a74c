"""Cursors, their runs and their history."""
