-- Gives the new functions the rights of the old, which a DBA may have changed.
DO $$
DECLARE
    pair record;
    granted record;
BEGIN
    FOR pair IN SELECT CAST(old AS regproc) AS old, CAST(new AS regproc) AS new FROM (
        VALUES ('{_old_enqueue}', '{enqueue}'), ('{_old_add_effect}', '{_add_effect}')
    ) AS names (old, new)
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', pair.new);
        FOR granted IN SELECT grantee
            FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
            WHERE oid = pair.old
        LOOP
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', pair.new,
                CASE granted.grantee WHEN 0 THEN 'PUBLIC'
                ELSE CAST(CAST(granted.grantee AS regrole) AS text) END);
        END LOOP;
    END LOOP;
END $$;
