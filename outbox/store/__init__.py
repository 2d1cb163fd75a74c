"""Everything that reads or writes our tables, as programs that any connection can run."""
