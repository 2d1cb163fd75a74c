-- Adds one checked effect, queues it and wakes the relays. Returns false if its id is taken.
-- A function keeps its plans, which spares drivers that prepare no statements most of the cost.
-- outbox/db/dialects/postgresql/statements/inserts.py does the same for a list.
CREATE FUNCTION {_add_effect}(
    destination text, id uuid, key text, fingerprint bytea, payload bytea, is_json boolean,
    ordering_key text DEFAULT NULL, options text DEFAULT NULL,
    due_in bigint DEFAULT NULL, due_at bigint DEFAULT NULL,
    expires_in bigint DEFAULT NULL, expires_at bigint DEFAULT NULL,
    run bigint DEFAULT NULL, run_step bigint DEFAULT NULL,
    created_at bigint DEFAULT NULL, may_wake boolean DEFAULT true,
    tenant text DEFAULT NULL, subject text DEFAULT NULL, needs_approval boolean DEFAULT NULL
) RETURNS boolean LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    now bigint := coalesce(created_at, (date_part('epoch', clock_timestamp()) * 1000000)::bigint);
    due bigint := coalesce(due_at, now + due_in, now);
    new_seq bigint;
    queue text := CASE WHEN ordering_key IS NULL THEN 'u' ELSE 'o' END || destination;
BEGIN
    INSERT INTO {effects} AS e (id, destination, key, ordering_key, fingerprint, payload, is_json,
        options, created_at, due_at, expires_at, run, run_step, tenant, subject, needs_approval)
    VALUES (id, destination, key, ordering_key, fingerprint, payload, is_json,
        options, now, due, coalesce(expires_at, now + expires_in), run, run_step, tenant, subject,
        needs_approval)
    ON CONFLICT ON CONSTRAINT one_effect_per_id DO NOTHING RETURNING e.seq INTO new_seq;
    -- An effect that awaits approval is queued only to hold its ordering key.
    IF NOT FOUND OR needs_approval AND ordering_key IS NULL THEN
        RETURN FOUND;
    END IF;
    IF tenant IS NULL THEN
        -- An ordered effect's row has the due time 0, so that the intake is read in order of seq.
        INSERT INTO {backlog} (due_at, seq, earlier, size, ordered, tried, destination)
        VALUES (CASE WHEN ordering_key IS NULL THEN due ELSE 0 END, new_seq, 0, length(payload),
            ordering_key IS NOT NULL, needs_approval IS NOT NULL, destination);
    ELSE  -- a tenant has a queue of its own: see outbox/store/delivery/tenant_queues.py
        queue := 't' || destination;
        INSERT INTO {backlog} (due_at, seq, size, ordered, tried, ordering_key, destination)
        VALUES (due, new_seq, length(payload), ordering_key IS NOT NULL, false, ordering_key,
            destination || ' ' || tenant);
        INSERT INTO {arrivals} (due_at, seq, destination, tenant)
        VALUES (due, new_seq, destination, tenant);
        IF ordering_key IS NOT NULL THEN
            INSERT INTO {lines} (place, seq, due_at, size, tried, ordering_key, destination)
            VALUES (new_seq, new_seq, CASE WHEN needs_approval IS NULL THEN due END,
                length(payload), needs_approval IS NOT NULL, ordering_key,
                destination || ' ' || tenant);
        END IF;
    END IF;
    -- Transactions that notify commit one at a time, so only one of those that began together does.
    -- One that has notified can't be prepared, so the adapters flag two-phase transactions.
    IF may_wake AND due <= now AND current_setting('outbox.two_phase', true) IS DISTINCT FROM 'on'
    THEN
        IF pg_try_advisory_xact_lock(
            hashtextextended(queue, (date_part('epoch', transaction_timestamp()) * 10)::bigint)) THEN
            PERFORM pg_notify('{schema}', queue);
        END IF;
    END IF;
    RETURN true;
END $$;
