-- A build ahead of the upgrade that was cut short leaves an invalid index, which no query uses.
-- See outbox/store/schema/ahead.py.
DO $$
DECLARE
    invalid regclass;
BEGIN
    FOR invalid IN SELECT indexrelid FROM pg_index WHERE NOT indisvalid AND indexrelid = ANY (CAST(
        ARRAY['{effects_of_tenant}', '{effects_of_subject}', '{jobs_of_subject}',
            '{jobs_by_runner}', '{places_by_approval}', '{standings_by_time}'] AS regclass[]))
    LOOP
        EXECUTE format('REINDEX INDEX %s', invalid);
    END LOOP;
END $$;
