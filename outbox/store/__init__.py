"""The only place with SQL. Operations are programs (see `sql`) that any connection can run."""
