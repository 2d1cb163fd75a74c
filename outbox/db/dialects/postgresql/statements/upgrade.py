"""PostgreSQL's SQL for `outbox.store.schema.upgrade`."""

has_version_table = """SELECT 1 FROM pg_catalog.pg_tables
    WHERE schemaname = '{schema}' AND tablename = 'version'"""
set_up = "SELECT 1"
lock = "SELECT pg_advisory_xact_lock(hashtextextended('{schema} migration', 0))"
has_schema = "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = '{schema}'"
script_start = 'BEGIN;\n\nCREATE SCHEMA IF NOT EXISTS "{schema}";'
# Writers queue up behind a lock that we wait for. 2 s is long enough to interrupt an autovacuum.
limit_waits = """SELECT set_config('lock_timeout', '2s', true),
    set_config('statement_timeout', '0', true),
    set_config('idle_in_transaction_session_timeout', '60s', true)"""
# An upgrade locks these tables at its start. Otherwise a writer could hold one of them while it
# waits for the upgrade, and the deadlock would abort the upgrade. Enqueues lock `effects` first,
# so that table comes first here.
lock_busy_tables = """LOCK {effects}, "{schema}".queue, {lines}, {claims}, {standings}, {jobs},
    {places}, {waits}, {destinations}, {bookmarks}, {restores}, {prune_mark}"""
table_size = "SELECT pg_relation_size(CAST(CAST(:table AS text) AS regclass))"
has_column = """SELECT 1 FROM pg_catalog.pg_attribute
    WHERE attrelid = CAST(CAST(:table AS text) AS regclass) AND attname = :column"""
is_building_index = """SELECT 1 FROM pg_catalog.pg_stat_progress_create_index
    WHERE datname = current_database() AND relid = CAST(CAST(:table AS text) AS regclass)"""
index_is_valid = """SELECT indisvalid FROM pg_catalog.pg_index
    WHERE indexrelid = to_regclass('"{schema}".' || CAST(:index AS text))"""
