"""The SQL programs that store and read cursors, their runs and their history."""
