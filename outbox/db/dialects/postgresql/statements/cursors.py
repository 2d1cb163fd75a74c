"""PostgreSQL's SQL for `outbox.store.cursors`."""

from outbox.db.dialects.postgresql.statements.recovery import SITE

limit_lock_wait = "SELECT set_config('lock_timeout', :ms, true)"
lock = "SELECT 1 FROM {cursors} WHERE name = :name AND part = :part FOR UPDATE"
# This row lock orders an advance and a takeover of the cursor: the later one waits for the earlier.
lock_for_advance = "FOR UPDATE OF c ON CONFLICT DO NOTHING"

site = SITE
# This changes whenever `site` may have changed, and costs far less to read.
server = """concat(date_part('epoch', pg_postmaster_start_time()),
    pg_relation_filepath('{cursor_steps}'))"""

transaction = "CAST(CAST(pg_current_xact_id() AS text) AS bigint)"
row_xid = "CAST(CAST(xmin AS text) AS bigint)"
has_committed = "SELECT pg_xact_status(CAST(CAST(:xid AS text) AS xid8)) = 'committed'"
made_in_transaction = "created_at >= CAST(date_part('epoch', now()) * 1000000 AS bigint)"
