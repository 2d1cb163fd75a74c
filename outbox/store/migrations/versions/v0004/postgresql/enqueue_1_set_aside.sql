-- A function can't gain parameters, so both are made anew. The old ones stay under other names.
-- Dropping them would fail the calls that are waiting for this upgrade's locks, and PostgreSQL
-- would refuse it if a user's view or function depends on one.
DO $$
BEGIN
    ALTER FUNCTION {enqueue} RENAME TO _old_enqueue;
    ALTER FUNCTION {_add_effect} RENAME TO _old_add_effect;
END $$;
