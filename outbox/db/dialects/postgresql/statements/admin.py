"""PostgreSQL's SQL for `outbox.store.admin`."""

# The planner overestimates reports' rows, and would spend far longer compiling than reading.
before_report = "SET LOCAL jit = off"
key_has_prefix = "e.key ^@ CAST(:key_prefix AS text)"
# A search of the raw text comes first, so that most rows' JSON need not be parsed.
has_error = """CASE WHEN strpos(lower(s.standing COLLATE "C"), :error_as_json) > 0
    THEN strpos(lower((CAST(s.standing AS json) ->> 'error') COLLATE "C"), :error) > 0 END"""
newest_first = ""
# An open transaction may yet commit a lower seq. If its start is hidden from us, allow an hour.
all_committed_before = """SELECT CAST(1000000 * date_part('epoch', least(
    now(),
    (SELECT min(coalesce(xact_start, now() - interval '1 hour')) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_xid IS NOT NULL),
    (SELECT min(prepared) - interval '1 hour' FROM pg_prepared_xacts)
) - interval '1 minute') AS bigint)"""
objects = """SELECT c.relname, c.relpersistence = 'p' FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_index i ON i.indexrelid = c.oid
    WHERE n.nspname = '{schema}' AND coalesce(i.indisvalid, true)
    UNION ALL SELECT t.tgname, true FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = '{schema}' AND t.tgenabled <> 'D'"""
is_standby = "pg_is_in_recovery()"
is_read_only = "current_setting('transaction_read_only') = 'on'"
