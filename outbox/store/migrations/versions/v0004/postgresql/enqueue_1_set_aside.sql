-- A function can't gain parameters, so both are made anew. The old ones stay under other names
-- until enqueue_4_rights.sql has copied their rights.
DO $$
BEGIN
    ALTER FUNCTION {enqueue} RENAME TO _old_enqueue;
    ALTER FUNCTION {_add_effect} RENAME TO _old_add_effect;
END $$;
