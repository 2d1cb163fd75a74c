"""PostgreSQL's SQL for `outbox.store.cursors.source_tables`."""

# TRUNCATE ... RESTART IDENTITY gives a sequence a new file. VACUUM FULL does not.
table = """
    SELECT t.oid, n.nspname, t.relname, concat_ws('.',
        (SELECT system_identifier FROM pg_control_system()),
        (SELECT oid FROM pg_database WHERE datname = current_database()), t.oid,
        (SELECT string_agg(CAST(s.relfilenode AS text), '.' ORDER BY s.oid)
            FROM pg_depend d JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S'
            WHERE d.classid = CAST('pg_class' AS regclass) AND d.refobjid = t.oid))
    FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
    WHERE t.oid = to_regclass(:name) AND t.relkind IN ('r', 'p')
"""
sequence = """
    SELECT s.seqrelid, s.seqcache = 1 AND s.seqincrement > 0 AND NOT s.seqcycle,
        s.seqmin, pg_is_in_recovery(),
        CASE WHEN has_sequence_privilege(s.seqrelid, 'SELECT,USAGE')
            THEN pg_sequence_last_value(s.seqrelid) END
    FROM pg_attribute a JOIN pg_sequence s ON s.seqrelid
        = to_regclass(pg_get_serial_sequence(CAST(CAST(a.attrelid AS regclass) AS text), a.attname))
    WHERE a.attrelid = CAST(:oid AS oid) AND a.attname = :column AND NOT a.attisdropped
"""
# nextval() holds this lock until its transaction has ended and, if it committed, is visible.
writers = """
    SELECT virtualtransaction, pid IS NULL FROM pg_locks
    WHERE relation = CAST(:oid AS oid) AND mode = 'RowExclusiveLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
