"""PostgreSQL's SQL for noticing restores and for lookups."""

# A database's site: the system identifier, the timeline, and the object ids of the database and of
# one table. Migration 0001 stores it. Amazon Aurora has no WAL files, and refuses to name one.
SITE = """concat_ws('/', (SELECT system_identifier FROM pg_control_system()),
    CASE WHEN to_regproc('aurora_version') IS NULL
        THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END,
    (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()),
    CAST(CAST('{installation}' AS regclass) AS oid))"""
# The same value in a fraction of the time, once migration 0004 has run. See its site_parts.sql.
_QUICK_SITE = """{_system_identifier}(),
    CASE WHEN {_has_wal_files}() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END,
    {_database_oid}(), CAST(CAST('{installation}' AS regclass) AS oid)"""
# Neon's branches agree in all of the above. Each has a storage timeline, and a restore is a branch.
_NEON_BRANCH = "nullif(current_setting('neon.timeline_id', true), '')"

current_site = f"concat_ws('/', {SITE}, {_NEON_BRANCH})"
site_accepted = f"site = concat_ws('/', {_QUICK_SITE}, {_NEON_BRANCH})"
# Neon's storage shows as a replica, but is never promoted.
has_standby = f"{_NEON_BRANCH} IS NULL AND EXISTS (SELECT FROM pg_catalog.pg_stat_replication)"
expected_count = "json_array_length(CAST(CAST(:expected AS text) AS json))"
tokens_as_json = "CAST(json_agg(token) AS text)"


def token_in(json_list: str) -> str:
    """Return a condition that is true if the column `token` is in a JSON list.

    The subquery hides the list from the planner, which would otherwise plan each call anew.
    """
    tokens = f"(SELECT translate(CAST({json_list} AS text), '[]', '{{}}'))"
    return f"token = ANY (CAST({tokens} AS bigint[]))"


def add_mark(insert: str, remove_spent: str) -> str:
    return f"WITH unmarked AS ({remove_spent}) {insert} RETURNING 1"


def among(rows: str) -> str:
    return f"ctid = ANY (ARRAY(SELECT ctid {rows}))"
