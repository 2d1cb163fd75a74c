"""PostgreSQL's SQL for `outbox.store.schema.upgrade`."""

has_version_table = """SELECT 1 FROM pg_catalog.pg_tables
    WHERE schemaname = '{schema}' AND tablename = 'version'"""
set_up = "SELECT 1"
lock = "SELECT pg_advisory_xact_lock(hashtextextended('{schema} migration', 0))"
has_schema = "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = '{schema}'"
script_start = 'BEGIN;\n\nCREATE SCHEMA IF NOT EXISTS "{schema}";'
