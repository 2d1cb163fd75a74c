"""PostgreSQL's SQL for `outbox.db.adapters`, which joins the application's transaction."""

identity = """SELECT CAST(date_part('epoch', pg_postmaster_start_time()) * 1e6 AS bigint),
    CAST(current_database() AS text)"""
# PostgreSQL can't prepare a transaction that has sent a NOTIFY. With this, enqueue sends none.
mark_two_phase = "SET LOCAL outbox.two_phase = on"
