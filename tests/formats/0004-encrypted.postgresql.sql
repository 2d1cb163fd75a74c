CREATE SCHEMA outbox;
CREATE FUNCTION outbox._add_effect(destination text, id uuid, key text, fingerprint bytea, payload bytea, is_json boolean, ordering_key text DEFAULT NULL::text, options text DEFAULT NULL::text, due_in bigint DEFAULT NULL::bigint, due_at bigint DEFAULT NULL::bigint, expires_in bigint DEFAULT NULL::bigint, expires_at bigint DEFAULT NULL::bigint, run bigint DEFAULT NULL::bigint, run_step bigint DEFAULT NULL::bigint, created_at bigint DEFAULT NULL::bigint, may_wake boolean DEFAULT true, tenant text DEFAULT NULL::text, subject text DEFAULT NULL::text, needs_approval boolean DEFAULT NULL::boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_variable
DECLARE
    now bigint := coalesce(created_at, (date_part('epoch', clock_timestamp()) * 1000000)::bigint);
    due bigint := coalesce(due_at, now + due_in, now);
    new_seq bigint;
    queue text := CASE WHEN ordering_key IS NULL THEN 'u' ELSE 'o' END || destination;
BEGIN
    INSERT INTO "outbox".effects AS e (id, destination, key, ordering_key, fingerprint, payload, is_json,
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
        INSERT INTO "outbox".backlog (due_at, seq, earlier, size, ordered, tried, destination)
        VALUES (CASE WHEN ordering_key IS NULL THEN due ELSE 0 END, new_seq, 0, length(payload),
            ordering_key IS NOT NULL, needs_approval IS NOT NULL, destination);
    ELSE  -- a tenant has a queue of its own: see outbox/store/delivery/tenant_queues.py
        queue := 't' || destination;
        INSERT INTO "outbox".backlog (due_at, seq, size, ordered, tried, ordering_key, destination)
        VALUES (due, new_seq, length(payload), ordering_key IS NOT NULL, false, ordering_key,
            destination || ' ' || tenant);
        INSERT INTO "outbox".arrivals (due_at, seq, destination, tenant)
        VALUES (due, new_seq, destination, tenant);
        IF ordering_key IS NOT NULL THEN
            INSERT INTO "outbox".lines (place, seq, due_at, size, tried, ordering_key, destination)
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
            PERFORM pg_notify('outbox', queue);
        END IF;
    END IF;
    RETURN true;
END $$;
CREATE FUNCTION outbox._await_approval() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    AS $$ BEGIN
        INSERT INTO "outbox".standings (seq, changed_at, destination, state, standing)
        VALUES (NEW.seq, NEW.created_at, NEW.destination, 'pending', '{"approval":"awaited"}');
        INSERT INTO "outbox".approvals (seq, expires_at, destination)
        VALUES (NEW.seq, NEW.expires_at, NEW.destination);
        RETURN NULL;
    END $$;
CREATE FUNCTION outbox._canonical(given jsonb, depth integer DEFAULT 0) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
    kind text := jsonb_typeof(given);
BEGIN
    IF kind = 'number' THEN
        RETURN trim_scale(given::numeric)::text;
    ELSIF kind NOT IN ('object', 'array') THEN
        RETURN given::text;
    ELSIF depth >= 100 THEN
        RETURN "outbox"._refuse('The payload nests deeper than 100 levels. Flatten it.');
    ELSIF kind = 'array' THEN
        RETURN (
            SELECT concat('[', string_agg("outbox"._canonical(member, depth + 1), ',' ORDER BY n), ']')
            FROM jsonb_array_elements(given) WITH ORDINALITY AS members (member, n));
    END IF;
    RETURN (
        SELECT concat('{', string_agg(to_jsonb(key)::text || ':' || "outbox"._canonical(value, depth + 1),
            ',' ORDER BY convert_to(key, 'UTF8')), '}')
        FROM jsonb_each(given));
END $$;
CREATE FUNCTION outbox._check_key(key text, what text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF coalesce(key, '') = '' THEN
        PERFORM "outbox"._refuse(
            'The %s is NULL or empty. Name the business operation, as in ''order:42''.', what);
    ELSIF length(convert_to(key, 'UTF8')) > 1024 THEN
        PERFORM "outbox"._refuse(
            'The %s is over the limit of 1,024 bytes. Use an id or a digest of the long part.',
            what);
    END IF;
END $$;
CREATE FUNCTION outbox._failed_as(effect bigint) RETURNS text
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    AS $$ BEGIN
        RETURN CASE WHEN (SELECT by_caller FROM "outbox".effects WHERE seq = effect)
            THEN 'rejected call' ELSE 'failed' END;
    END $$;
CREATE FUNCTION outbox._options(headers jsonb, params jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $_$
DECLARE
    name text;
    given jsonb;
    content text;
    options jsonb;
    too_large text := 'The sum of headers and params is over the limit of 32,768 bytes. '
        'Move the data to the payload.';
BEGIN
    IF jsonb_typeof(headers) <> 'object' OR jsonb_typeof(params) <> 'object' THEN
        PERFORM "outbox"._refuse('`headers` and `params` are objects. Use jsonb_build_object().');
    ELSIF octet_length(concat(headers, params)) > 2 * 32768 THEN  -- whatever its white space
        PERFORM "outbox"._refuse(too_large);
    END IF;
    FOR name, given IN SELECT * FROM jsonb_each(headers) LOOP
        IF name COLLATE "C" !~ '^[!#$%&''*+.^_`|~0-9A-Za-z-]+$' THEN
            PERFORM "outbox"._refuse('%L is not a header name. Use letters, digits and -.', left(name, 80));
        ELSIF lower(name COLLATE "C")
            IN ('host', 'content-length', 'transfer-encoding', 'connection', 'expect') THEN
            PERFORM "outbox"._refuse('The header %s is set by the relay. Leave it out.', name);
        ELSIF lower(name COLLATE "C")
            IN ('authorization', 'proxy-authorization', 'cookie', 'x-api-key') THEN
            PERFORM "outbox"._refuse('The header %s would store a credential in the database. '
                'Set it in the destination''s `headers`.', name);
        ELSIF jsonb_typeof(given) <> 'string' THEN
            PERFORM "outbox"._refuse('The header %s is not text. Cast its value to text.', name);
        ELSIF (headers ->> name) COLLATE "C" ~ E'[\x01-\x08\x0a-\x1f\x7f]' THEN
            PERFORM "outbox"._refuse('The header %s holds a line break (CR or LF) or another control '
                'character. Remove it.', name);
        END IF;
    END LOOP;
    FOR name, given IN SELECT * FROM jsonb_each(params) LOOP
        content := params ->> name;
        IF name IN ('id', 'key') THEN
            PERFORM "outbox"._refuse('The param %L is taken: it is the effect''s own. Rename it.', name);
        ELSIF jsonb_typeof(given) <> 'string' AND given::text !~ '^-?[0-9]+$' THEN
            PERFORM "outbox"._refuse('The param %L is neither text nor an integer. Cast it.', name);
        ELSIF content = '' OR content ~ E'(^|[/\\\\])[.][.]?($|[/\\\\;])' THEN
            PERFORM "outbox"._refuse('The param %L would leave its URL segment. Use a value that is not '
                'empty and has no "." or ".." between slashes.', name);
        END IF;
        params := params || jsonb_build_object(name, content);
    END LOOP;
    options := jsonb_strip_nulls(
        jsonb_build_object('headers', nullif(headers, '{}'), 'params', nullif(params, '{}')));
    IF length(convert_to("outbox"._canonical(options), 'UTF8')) > 32768 THEN
        PERFORM "outbox"._refuse(too_large);
    END IF;
    RETURN nullif(options, '{}');
END $_$;
CREATE FUNCTION outbox._refuse(message text, VARIADIC details text[] DEFAULT ARRAY[]::text[]) RETURNS text
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = format(message, VARIADIC details);
END $$;
CREATE FUNCTION outbox._refuse_plain_text() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE invalid_parameter_value USING MESSAGE = 'This ledger is encrypted, so it takes no plain text. Give this process `encryption_keys` and restart it. The SQL function can not encrypt, so enqueue from Python.'; END $$;
CREATE FUNCTION outbox._stop_old_release() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
    BEGIN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'These tables were upgraded to '
            'schema version 0004, and this process runs an older onceward. Restart it on the new '
            'release.';
    END $$;
CREATE FUNCTION outbox._sum_tallies() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
    DECLARE since bigint;
    BEGIN
        IF random() > 0.02 THEN
            SELECT n INTO since FROM "outbox".tallies
            WHERE destination = NEW.destination AND state = NEW.state AND is_sum
            ORDER BY n DESC LIMIT 1;
        END IF;
        WITH summed AS (
            DELETE FROM "outbox".tallies WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM "outbox".tallies WHERE destination = NEW.destination
                    AND state = NEW.state AND n >= coalesce(since, 0)
                FOR UPDATE SKIP LOCKED
            )) RETURNING effects
        )
        INSERT INTO "outbox".tallies (destination, state, effects, is_sum)
        SELECT NEW.destination, NEW.state, sum(effects), true FROM summed HAVING count(*) > 0;
        RETURN NULL;
    END $$;
CREATE FUNCTION outbox._tally_standings() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
        IF TG_OP = 'UPDATE' THEN
            INSERT INTO "outbox".tallies (destination, state, effects)
            SELECT destination, CASE state WHEN 'failed' THEN "outbox"._failed_as(seq) ELSE state END,
                sum(change)
            FROM (SELECT *, 1 AS change FROM added UNION ALL SELECT *, -1 FROM removed) AS changed
            GROUP BY 1, 2 HAVING sum(change) <> 0;
        ELSE
            INSERT INTO "outbox".tallies (destination, state, effects)
            SELECT destination, CASE state WHEN 'failed' THEN "outbox"._failed_as(seq) ELSE state END,
                CASE TG_OP WHEN 'INSERT' THEN count(*) ELSE -count(*) END
            FROM changed GROUP BY 1, 2;
        END IF;
        RETURN NULL;
    END $$;
CREATE FUNCTION outbox._tally_successes() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
        INSERT INTO "outbox".tallies (destination, state, effects)
        SELECT destination, 'succeeded', sum(size) * CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END
        FROM changed GROUP BY 1;
        RETURN NULL;
    END $$;
CREATE FUNCTION outbox._times(now bigint, delay interval, at timestamp with time zone, expires interval, expires_at timestamp with time zone, OUT due bigint, OUT expiry bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF num_nonnulls(delay, at) = 2 OR num_nonnulls(expires, expires_at) = 2 THEN
        PERFORM "outbox"._refuse('Both `delay` and `at`, or both `expires` and `expires_at`, are given. '
            'Keep one.');
    ELSIF least(delay, expires) < '0' OR greatest(delay, expires) > '36500 days' THEN
        PERFORM "outbox"._refuse('`delay` or `expires` is out of range. Use 0 to 100 years.');
    ELSIF least(at, expires_at) < '1971-01-01Z' OR greatest(at, expires_at) >= '2200-01-01Z' THEN
        PERFORM "outbox"._refuse('`at` or `expires_at` is out of range. Use the years 1971 to 2199.');
    END IF;
    due := coalesce(date_part('epoch', at) * 1e6, now + date_part('epoch', delay) * 1e6);
    expiry := coalesce(date_part('epoch', expires_at) * 1e6, now + date_part('epoch', expires) * 1e6);
    -- A `delay` past `expires_at` is let through: a late replay of a fine intent has it.
    IF expiry <= due AND num_nonnulls(delay, expires_at) < 2 THEN
        PERFORM "outbox"._refuse(
            'The effect would expire before it is due. `expires` counts from now: raise it.');
    END IF;
    due := coalesce(due, now);
END $$;
CREATE FUNCTION outbox.enqueue(destination text, payload jsonb DEFAULT NULL::jsonb, key text DEFAULT NULL::text, ordering_key text DEFAULT NULL::text, delay interval DEFAULT NULL::interval, at timestamp with time zone DEFAULT NULL::timestamp with time zone, expires interval DEFAULT NULL::interval, expires_at timestamp with time zone DEFAULT NULL::timestamp with time zone, headers jsonb DEFAULT NULL::jsonb, params jsonb DEFAULT NULL::jsonb, on_mismatch text DEFAULT 'raise'::text, bytes bytea DEFAULT NULL::bytea, tenant text DEFAULT NULL::text, subject text DEFAULT NULL::text, approval boolean DEFAULT false, OUT id uuid, OUT created boolean) RETURNS record
    LANGUAGE plpgsql
    AS $_$
#variable_conflict use_variable
DECLARE
    nul bytea := decode('00', 'hex');
    now bigint := date_part('epoch', clock_timestamp()) * 1000000;
    body bytea := coalesce(bytes, convert_to(payload::text, 'UTF8'));
    options jsonb;
    due bigint := now;
    expiry bigint;
    digest bytea;
    mark bytea;
    first record;
BEGIN
    IF coalesce(destination, '') COLLATE "C" !~ '^[A-Za-z0-9_][A-Za-z0-9_.:/-]*$'
        OR length(destination) > 100 THEN
        PERFORM "outbox"._refuse('%L is not a valid destination name. Use 1 to 100 ASCII letters, digits '
            'and _ . : / -, starting with a letter, a digit or _.', left(destination, 120));
    ELSIF num_nonnulls(payload, bytes) <> 1 THEN
        PERFORM "outbox"._refuse('Give either `payload` or `bytes`. JSON''s null is ''null''::jsonb.');
    ELSIF length(body) > 16777216 THEN
        PERFORM "outbox"._refuse('The payload is over the limit of 16,777,216 bytes. '
            'Store the data elsewhere and pass a reference to it.');
    ELSIF coalesce(on_mismatch, '') NOT IN ('raise', 'keep') THEN
        PERFORM "outbox"._refuse('on_mismatch is %L. Use ''raise'' or ''keep''.', left(on_mismatch, 80));
    ELSIF approval IS NULL THEN
        PERFORM "outbox"._refuse('`approval` is NULL. Pass true or false.');
    END IF;
    PERFORM "outbox"._check_key(key, 'key');
    IF ordering_key IS NOT NULL THEN
        PERFORM "outbox"._check_key(ordering_key, 'ordering_key');
    END IF;
    IF tenant IS NOT NULL THEN
        PERFORM "outbox"._check_key(tenant, 'tenant');
    END IF;
    IF subject IS NOT NULL THEN
        PERFORM "outbox"._check_key(subject, 'subject');
    END IF;
    IF num_nonnulls(headers, params) > 0 THEN
        options := "outbox"._options(headers, params);
    END IF;
    IF num_nonnulls(delay, at, expires, expires_at) > 0 THEN
        SELECT * INTO due, expiry FROM "outbox"._times(now, delay, at, expires, expires_at);
    END IF;
    SELECT substr(sha256('onceward/id/1'::bytea || nul || convert_to(i.namespace, 'UTF8') || nul
        || convert_to(destination, 'UTF8') || nul || convert_to(key, 'UTF8')), 1, 16)
    INTO STRICT digest FROM "outbox".installation i;
    digest := set_byte(digest, 6, get_byte(digest, 6) & 15 | 128);
    id := encode(set_byte(digest, 8, get_byte(digest, 8) & 63 | 128), 'hex');
    mark := sha256('onceward/fingerprint/1'::bytea || nul || convert_to(
            concat('[', coalesce(to_jsonb(ordering_key), 'null'), ',',
                CASE WHEN options ? 'params' THEN "outbox"._canonical(options -> 'params') ELSE '{}' END,
                ']'), 'UTF8')
        || nul || CASE WHEN payload IS NULL THEN 'bytes'::bytea || nul || bytes
            ELSE 'json'::bytea || nul || convert_to("outbox"._canonical(payload), 'UTF8') END);
    -- A transaction that has notified can't be prepared, and any may be where the server allows it.
    created := "outbox"._add_effect(destination, id, key, mark, body, bytes IS NULL, ordering_key,
        options::text, due_at => due, expires_at => expiry, created_at => now,
        tenant => tenant, subject => subject, needs_approval => nullif(approval, false),
        may_wake => current_setting('max_prepared_transactions') = '0');
    IF NOT created THEN
        -- A statement of its own: the insert can collide with a row that its snapshot does not show.
        SELECT e.fingerprint, e.tenant INTO STRICT first FROM "outbox".effects e WHERE e.id = id;
        IF first.fingerprint = '' THEN
            RETURN;  -- an audit adopted it, and knew neither its payload nor its tenant
        ELSIF first.tenant IS DISTINCT FROM tenant THEN
            RAISE SQLSTATE 'OW409' USING MESSAGE = format('%s already has an effect with the key '
                '%L and another tenant, or none. Tenants share a destination''s keys, so put the '
                'tenant in the key. To repeat that effect, pass the tenant that it has.',
                destination, key);
        ELSIF on_mismatch = 'raise' AND first.fingerprint <> mark THEN
            RAISE SQLSTATE 'OW409' USING MESSAGE = format('%s already has an effect with the key '
                '%L and another payload, params or ordering_key. Give a new operation a new key, '
                'or pass on_mismatch => ''keep'' to let the first stand.', destination, key);
        END IF;
    END IF;
END $_$;
CREATE FUNCTION outbox.key(VARIADIC parts text[]) RETURNS text
    LANGUAGE sql
    AS $$
    SELECT string_agg(
        CASE WHEN part <> '' THEN replace(replace(part, E'\\', E'\\\\'), ':', E'\\:')
        ELSE "outbox"._refuse('Part %s of the key is NULL or empty. Is an id not assigned yet?', n::text)
        END, ':' ORDER BY n)
    FROM unnest(parts) WITH ORDINALITY AS given (part, n)
$$;
CREATE TABLE outbox.agent_calls (
    scope uuid NOT NULL,
    number integer NOT NULL,
    call_id text NOT NULL,
    occurrence text NOT NULL,
    request text NOT NULL,
    arguments text NOT NULL,
    kind text NOT NULL,
    reference text NOT NULL,
    told text,
    effect uuid NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE outbox.approvals (
    seq bigint NOT NULL,
    expires_at bigint,
    destination text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE outbox.arrivals (
    due_at bigint NOT NULL,
    seq bigint NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.backlog (
    due_at bigint NOT NULL,
    seq bigint NOT NULL,
    size integer NOT NULL,
    ordered boolean NOT NULL,
    tried boolean NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    ordering_key text COLLATE pg_catalog."C",
    earlier integer DEFAULT 0 NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.bookmarks (
    at bigint NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    log text NOT NULL COLLATE pg_catalog."C",
    log_id text NOT NULL,
    ends text NOT NULL,
    taken_at bigint,
    after_restore bigint
);
CREATE TABLE outbox.claims (
    token bigint NOT NULL,
    claimed_at bigint NOT NULL,
    lease_until bigint NOT NULL,
    disturbed boolean DEFAULT false NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL,
    terms text NOT NULL,
    seqs text NOT NULL,
    ordering_keys text,
    schema_version integer
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
ALTER TABLE ONLY outbox.claims ALTER COLUMN seqs SET COMPRESSION lz4;
ALTER TABLE ONLY outbox.claims ALTER COLUMN ordering_keys SET COMPRESSION lz4;
CREATE TABLE outbox.clock_steps (
    n bigint NOT NULL,
    at bigint NOT NULL,
    since bigint NOT NULL,
    size bigint NOT NULL,
    error bigint NOT NULL,
    resume_after text
);
ALTER TABLE outbox.clock_steps ALTER COLUMN n ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.clock_steps_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.cursor_changes (
    cursor_id bigint NOT NULL,
    generation bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    change text NOT NULL
);
CREATE TABLE outbox.cursor_runs (
    run bigint NOT NULL,
    cursor_id bigint NOT NULL,
    generation bigint NOT NULL,
    start_step bigint NOT NULL,
    started_at bigint NOT NULL,
    alive_until bigint NOT NULL,
    advanced_at bigint,
    ended_at bigint,
    ending text,
    holder text NOT NULL
);
CREATE TABLE outbox.cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    "position" text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.cursors (
    id bigint NOT NULL,
    generation bigint NOT NULL,
    run bigint,
    committed_run bigint,
    advanced_at bigint,
    stalled_after bigint,
    name text NOT NULL COLLATE pg_catalog."C",
    part text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL,
    position_schema text NOT NULL
);
ALTER TABLE outbox.cursors ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.cursors_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.destinations (
    name text NOT NULL COLLATE pg_catalog."C",
    next_permit_at bigint DEFAULT 0 NOT NULL,
    restores_seen bigint DEFAULT 0 NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    expires boolean DEFAULT false NOT NULL,
    held_from bigint
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.effects (
    seq bigint NOT NULL,
    created_at bigint NOT NULL,
    due_at bigint NOT NULL,
    expires_at bigint,
    run bigint,
    run_step bigint,
    id uuid NOT NULL,
    is_json boolean NOT NULL,
    by_caller boolean DEFAULT false NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    ordering_key text COLLATE pg_catalog."C",
    fingerprint bytea NOT NULL,
    options text,
    payload bytea NOT NULL,
    tenant text COLLATE pg_catalog."C",
    subject text COLLATE pg_catalog."C",
    needs_approval boolean
);
ALTER TABLE ONLY outbox.effects ALTER COLUMN payload SET COMPRESSION lz4;
ALTER TABLE outbox.effects ALTER COLUMN seq ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.effects_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.encryption_keys (
    id text NOT NULL COLLATE pg_catalog."C",
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);
CREATE TABLE outbox.erasures (
    n bigint NOT NULL,
    began_at bigint NOT NULL,
    ended_at bigint,
    effects bigint DEFAULT 0 NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    filters text NOT NULL
);
ALTER TABLE outbox.erasures ALTER COLUMN n ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.erasures_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.events (
    n bigint NOT NULL,
    seq bigint NOT NULL,
    at bigint NOT NULL,
    began_at bigint,
    claim bigint,
    attempt integer NOT NULL,
    kind text NOT NULL,
    state_before text NOT NULL,
    state_after text NOT NULL,
    actor text NOT NULL,
    detail text NOT NULL
);
ALTER TABLE outbox.events ALTER COLUMN n ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.events_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.evidence (
    seq bigint NOT NULL,
    token bigint NOT NULL,
    at bigint NOT NULL,
    id uuid NOT NULL,
    by_caller boolean NOT NULL,
    was_pending boolean NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL,
    result text
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.handler_runs (
    n bigint NOT NULL,
    seq bigint NOT NULL,
    owed_at bigint NOT NULL,
    due_at bigint,
    ended_at bigint,
    failures integer DEFAULT 0 NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    error text,
    skipped text
);
ALTER TABLE outbox.handler_runs ALTER COLUMN n ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.handler_runs_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.handlers (
    served_until bigint NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.inbox (
    accepted_at bigint NOT NULL,
    consumer text NOT NULL COLLATE pg_catalog."C",
    message text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE outbox.installation (
    namespace text NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    site text NOT NULL
);
CREATE TABLE outbox.intake_floors (
    destination text NOT NULL COLLATE pg_catalog."C",
    floor bigint NOT NULL,
    next_floor bigint NOT NULL,
    writers text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.job_files (
    seq bigint NOT NULL,
    pack bigint NOT NULL,
    number integer NOT NULL,
    namespace text NOT NULL,
    location text,
    data bytea
);
CREATE TABLE outbox.job_waits (
    step bigint NOT NULL,
    until bigint NOT NULL,
    woken_at bigint,
    job uuid NOT NULL,
    has_ended boolean NOT NULL,
    signal text COLLATE pg_catalog."C"
);
CREATE TABLE outbox.jobs (
    id uuid NOT NULL,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    subject text COLLATE pg_catalog."C",
    run_by bigint
);
CREATE TABLE outbox.lines (
    place bigint NOT NULL,
    seq bigint NOT NULL,
    due_at bigint,
    size integer NOT NULL,
    tried boolean NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    ordering_key text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.marks (
    token bigint NOT NULL,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean DEFAULT false NOT NULL,
    witness text NOT NULL,
    moved_to text
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.passed_over (
    seq bigint NOT NULL,
    open_at bigint NOT NULL
);
CREATE TABLE outbox.pauses (
    n bigint NOT NULL,
    at bigint NOT NULL,
    paused boolean NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL,
    reason text NOT NULL
);
ALTER TABLE outbox.pauses ALTER COLUMN n ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.pauses_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.places (
    job uuid NOT NULL,
    effect uuid NOT NULL,
    number integer NOT NULL,
    is_step boolean NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    mismatch text,
    repeatable boolean,
    needs_approval_of bigint
);
CREATE TABLE outbox.prune_mark (
    seq bigint NOT NULL,
    created_at bigint NOT NULL,
    scope text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE outbox.queue (
    due_at bigint NOT NULL,
    seq bigint NOT NULL,
    size integer NOT NULL,
    ordered boolean NOT NULL,
    tried boolean NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    ordering_key text COLLATE pg_catalog."C",
    earlier integer DEFAULT 0 NOT NULL
);
CREATE TABLE outbox.receipts (
    id text NOT NULL,
    action text NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    selected bigint NOT NULL,
    changed bigint NOT NULL,
    skipped text NOT NULL,
    updated_at bigint NOT NULL
);
CREATE TABLE outbox.rejections (
    seq bigint NOT NULL,
    error text NOT NULL
);
CREATE TABLE outbox.relays (
    name text NOT NULL,
    started_at bigint NOT NULL,
    alive_until bigint NOT NULL,
    destinations text NOT NULL
);
CREATE TABLE outbox.restores (
    n bigint NOT NULL,
    at bigint NOT NULL,
    erased_since bigint NOT NULL,
    last_seq bigint NOT NULL,
    is_open boolean NOT NULL,
    lossless boolean NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    closed_at bigint,
    closed_by text,
    closed_because text,
    detached_from text
);
ALTER TABLE outbox.restores ALTER COLUMN n ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.restores_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.revisions (
    id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    attempt bigint NOT NULL,
    revision text NOT NULL
);
CREATE TABLE outbox.secrets (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
CREATE TABLE outbox.sign_outs (
    session text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE outbox.signals (
    n bigint NOT NULL,
    sent_at bigint NOT NULL,
    taken_by bigint,
    id uuid NOT NULL,
    job uuid NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    subject text COLLATE pg_catalog."C",
    value text
);
ALTER TABLE outbox.signals ALTER COLUMN n ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.signals_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.standings (
    seq bigint NOT NULL,
    changed_at bigint NOT NULL,
    claim bigint,
    claimed_at bigint,
    due_at bigint,
    check_at bigint,
    destination text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    holder text,
    standing text,
    result text
);
CREATE TABLE outbox.successes (
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    changed_at bigint NOT NULL,
    claim bigint NOT NULL,
    claimed_at bigint NOT NULL,
    size integer NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL,
    members text,
    results text,
    outcomes text
);
ALTER TABLE ONLY outbox.successes ALTER COLUMN results SET COMPRESSION lz4;
CREATE TABLE outbox.tallies (
    n bigint NOT NULL,
    effects bigint NOT NULL,
    is_sum boolean DEFAULT false NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
ALTER TABLE outbox.tallies ALTER COLUMN n ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME outbox.tallies_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE outbox.targets (
    seq bigint NOT NULL,
    attempt bigint NOT NULL,
    digest text NOT NULL
);
CREATE TABLE outbox.tenants (
    due_at bigint NOT NULL,
    turn_at bigint,
    next_permit_at bigint DEFAULT 0 NOT NULL,
    lagging boolean DEFAULT false NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.tool_calls (
    job uuid NOT NULL,
    number integer NOT NULL,
    first_turn integer NOT NULL,
    first_call integer NOT NULL,
    intent uuid
);
CREATE TABLE outbox.turns (
    destination text NOT NULL COLLATE pg_catalog."C",
    n bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE outbox.version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE outbox.waits (
    seq bigint NOT NULL,
    awaited bigint NOT NULL,
    until bigint,
    destination text NOT NULL COLLATE pg_catalog."C",
    awaited_state text NOT NULL COLLATE pg_catalog."C"
);
INSERT INTO outbox.approvals VALUES (24, NULL, 'hooks');
INSERT INTO outbox.arrivals VALUES (1799100661695349, 22, 'hooks', 'acme');
INSERT INTO outbox.arrivals VALUES (1799100661696292, 23, 'hooks', 'globex');
INSERT INTO outbox.arrivals VALUES (1799100661700038, 0, 'hooks', 'globex');
INSERT INTO outbox.backlog VALUES (1799100661587490, 9, 56, false, true, 'refund', NULL, 0);
INSERT INTO outbox.backlog VALUES (7226582400000000, 10, 40, false, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 11, 97, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 12, 97, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799100661695349, 22, 52, true, false, 'hooks acme', 'a', 0);
INSERT INTO outbox.backlog VALUES (1799100661696292, 23, 54, false, false, 'hooks globex', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799100661646086, 19, 40, false, false, 'rows', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799100661646086, 21, 40, false, false, 'rows', NULL, 0);
INSERT INTO outbox.claims VALUES (2543660312492626369, 1799100661545744, 1799100661545744, false, 'ship', 'by-hand', '{"target":"here","timeout":0.001}', '[8]', NULL, 4);
INSERT INTO outbox.cursor_changes VALUES (1, 0, 0, 1799100661600567, '{"kind":"created","by":"host:31980","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
INSERT INTO outbox.cursor_runs VALUES (1159986202674161236, 1, 1, 0, 1799100661605435, 1799100691605436, NULL, 1799100661615513, 'finished', 'host:31980');
INSERT INTO outbox.cursor_steps VALUES (1, 0, 1799100661600377, NULL, NULL, '0');
INSERT INTO outbox.cursor_steps VALUES (1, 1, 1799100661613061, 1159986202674161236, 762, '42');
INSERT INTO outbox.cursors VALUES (1, 1, 1159986202674161236, NULL, NULL, NULL, 'sync', '', 'crm/contacts', 'id/1');
INSERT INTO outbox.destinations VALUES ('refund', 0, 0, true, false, NULL);
INSERT INTO outbox.destinations VALUES ('hooks globex', 0, 0, true, false, NULL);
INSERT INTO outbox.effects VALUES (1, 1799100661168373, 1799100661168373, NULL, NULL, NULL, '761888dc-8d62-8924-8536-e15b98f43d98', false, false, 'ship', '', NULL, '\xff9e45aa31b80007a026fdaf7b94596813ca0d8feb87b4c553fc32782f7d689b00fa9222c569b4a303ff5b315aad47f36c69d63ab7dc7fb08bfbc97b721f943a8f617d51ae66', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (2, 1799100661261027, 1799100661261027, NULL, NULL, NULL, '416f9196-4e82-886c-8e29-2c76454bd484', true, false, 'ship', 'succeeded', NULL, '\xff9e45aa31b80007a02611ad4577dce93a192beb877944830da83a1b8a20c1385f72f1b6b7d09ec204d94a8dcac66e4711d6ecfed47914171efbb1f1aba37c0d9feb84d988c8', NULL, '\xff9e45aa31b80007a026d1b71358a6370c66eda36840d7ad54810349515fe606fc084f34aa26e46a2c3aba50b19557432c2c791de33b8b7d30', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (3, 1799100661294042, 1799100661294042, NULL, NULL, NULL, '78b55137-f6f3-8b98-a1de-1871468ab823', true, false, 'ship', 'with result', NULL, '\xff9e45aa31b80007a02666e18e12f4daecd19771c775edce7504ad6dfc0cdd1c707f5aca3820304aeb246541de41fb47356f33f5db9efe96acb90705ecf9d144794b70a67a57', NULL, '\xff9e45aa31b80007a026e6b48a2a8a569163aa76df71c24efb51259a85e775b6f49fd66805f9d540aaac98d45a26f013763b43bcf7445422254a54', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (4, 1799100661343059, 1799100661343059, NULL, NULL, NULL, '5896a692-c84f-897c-ae3c-a370bffa3794', true, false, 'ship', 'failed', NULL, '\xff9e45aa31b80007a026525b69681b0e72383bb2288ce1b0614072c8316e17f1c1d3a50f35bd28d35c1d0cb2ba54c762ca58af7719ee41633b071def24559b789474f39f0b15', NULL, '\xff9e45aa31b80007a02660715da44fa4947515e43f10ea21602641857709ed16a44f54b25c6190c656f0fd33443f5eb7ccbe900c1bbc', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (5, 1799100661382128, 1799100661382128, NULL, NULL, NULL, '9b9ebb1d-3a4b-814e-b5eb-96862f69aa07', true, false, 'ship', 'unknown', NULL, '\xff9e45aa31b80007a02622ceb4dc3e653f878676c2418a6c4e021fc87206ef7e37bde4ace208ad27233c0413c3b641ac80777e81e9927ab01c5b91638d830bcb2ba8c598b6a2', NULL, '\xff9e45aa31b80007a0268d9f04b895011e68a462157e00075cac417f4a5953c11dec472cb9420e2aa4c48403ab90a8e4bba49a10a9f0cc', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (6, 1799100661422106, 1799100661422106, NULL, NULL, NULL, '48181dbe-2599-8b7e-9cd9-8ed2ca1934d9', true, false, 'ship', 'abandoned', NULL, '\xff9e45aa31b80007a026c5c6289814edf109f084a42304d92bc38104652743fc977ed9a31ee0ed7ae5f68f5a7a3a36bd32d4ee4fd1805922ead64141e24431a571deb8fec310', NULL, '\xff9e45aa31b80007a026729c5a067b045ac29411d4dc04dd18faac0200e97da489b9ea96b192ff3c6e6104e4416ffe298edb4f5977c360f2f4', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (7, 1799100661489607, 1799100661489607, NULL, NULL, NULL, 'dee9fe20-d106-8cd5-aa73-3e2b501e02b5', true, false, 'ship', 'cancelled', NULL, '\xff9e45aa31b80007a026d53c5064fd3c191facb0d26ba1e342a06929219d7887d8ec367b4768a1b6c20e1003342bb904859dc70a835a001b9ec3f725310e27402b925f6a4c65', NULL, '\xff9e45aa31b80007a026dbef0bfb085cfd865d67996feceda56e0b6a14d622275dd366cf8a797daa8fbb065bf7926efa5149b7eee5c85abeeb', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (8, 1799100661520070, 1799100661520070, NULL, NULL, NULL, '5ca4fbe1-848f-89f8-acf7-9673e10a09c8', true, false, 'ship', 'claimed', NULL, '\xff9e45aa31b80007a026ac5e518c98dafab864cb0cb28b923b161ecb5179d331a0e97f5244118cf551a3975fc7b68597da4b1e4750515d540ff4a083dd77c5fc05ed93383384', NULL, '\xff9e45aa31b80007a0263ca8313165ebee080aa5e507295dc7832f462187245f1884429395cd5a0cb46ac8511e322dfa1565369ce322dd', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (9, 1799100661559645, 1799100661559645, NULL, NULL, NULL, '24ffb583-c490-8941-8149-2f8fdfe45a52', true, false, 'refund', 'in doubt', NULL, '\xff9e45aa31b80007a026fe1cce7974d2624154cc0be3472aded95770bacfcdb379e4d3a262f767bf86250b09d6cd56fbed1ad22d0f15ca594568993631d1efba71c7f749a35a', NULL, '\xff9e45aa31b80007a02644797ce365782fa28e1aad74456726c358d02490ea0081670e319df42d35699d56584f7bc81985e5cc9d66d755c9', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (10, 1799100661596194, 7226582400000000, NULL, NULL, NULL, '6bfac5e3-59da-8633-a730-0439c9275da5', true, false, 'ship', 'scheduled', NULL, '\xff9e45aa31b80007a026096034824cac3aa9044043c8c3163ead2bd05c07f1173545ff447d72f410c89b17606a3337ea7b4f51e0efa7a6d6660b2e98a3f9d6eb9d1c2f89e493', '9e45aa31b8:AAegJqP9mWgEQec0ClXi6U0HdMc9XKJ30Sb9FDHdqSSvDp1e/lI8ETnIrZxLGlVlJPkwD5vF3gPOIR8RZEL0hdIF5bMDyfsRWdm9xSs=', '\xff9e45aa31b80107a026f5ba129debff40f2fa3aab3052765812b9c7cd0d36dfd22034c3d6379b02', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (11, 1799100661611390, 1799100661611390, NULL, 1159986202674161236, 0, 'ebc79b70-04bb-847b-af29-16d0fea7ce07', true, false, 'ship', 'first', 'order:42', '\xff9e45aa31b80007a026ef9b1b39cba4d0a07449ea0954cdf6bd623ec8705eaf876f9ee0d07e86652010adc025ef79688951522fcf006682fb33b5381675d0e1fa29c53dde48', NULL, '\xff9e45aa31b80007a0265061cc946db08632e0082024dd36eb7708a8bb7829432f87bb2635c272aa5466728b6eac6fa8a6cd3986261f779e2614a6b776981790db5ea190a03c9e8be4504ba624f388e04b9af709c19b42124d9766616c301b6f63', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (12, 1799100661611859, 1799100661611859, NULL, 1159986202674161236, 0, '2076bb09-3090-8b26-999b-d4440f12ad2e', true, false, 'ship', 'second', 'order:42', '\xff9e45aa31b80007a026256c8baec72266391c18b6d7963e1f4f86ace53a8adca70d45d50ed36181671e386608542923cf46fd90ecc161c1b82c63d753e55c4b968fee7c7de5', NULL, '\xff9e45aa31b80007a02667eb5e5198d6b3d95095f45ab542951070e5865edc92ef33ad0a205f6327bff4949d086b1bd31710dc75481bcd044440086809839d606c0bd54d54a22ab58660c18c0b2471c9def85e78abe261b7b5aa3f483bb63e9d61', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (13, 1799100661617189, 1799100661617189, NULL, NULL, NULL, '6faf5119-8b06-8c21-96d0-70b2cdfe967a', true, true, 'charge', 'paid', NULL, '\xff9e45aa31b80007a0261c266afcf29b802f9a458e70fffa293c084d64dc289b5d457b39fa9120761c7ab4a08e40f4a3a3006b268e91bce8a08cca3dd8b71f77dc73f5bfb37d', NULL, '\xff9e45aa31b80007a02692345bda2994b8a1b25d1d260c3e5ac3684182d3dbf0bab8bf6292c85352', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (14, 1799100661628957, 1799100661628957, NULL, NULL, NULL, '895a90d6-b621-841c-a832-7c7c030bc645', true, true, 'charge', 'lost', NULL, '\xff9e45aa31b80007a026ef2af71280b47953218aaab69b4965cafbf03d7ab1a864274786cf94debc3cecfbc5182fdf5c1a7ebf45981348487d2ca2211910926679a34196d635', NULL, '\xff9e45aa31b80007a026fddf99d84087e346d815b8964f3b08195e8bfa350b750af4927cbd39c189', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (15, 1799100661640185, 1799100661640185, NULL, NULL, NULL, 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', true, true, 'report/extract', 'r1:1', NULL, '\xff9e45aa31b80007a0263e3634f2853afe71128fb7a35f70e8f712f218879809c4f9e2602bc4bea25931a5d64221933770d89b49d58b64faf12700011ba0e3cac22bb4b82173', NULL, '\xff9e45aa31b80007a0267a1a028a3cd62b77cf0829ce75dd7842d629c8381d71fa610e5b4a7b0071', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (16, 1799100661646086, 1799100661646086, NULL, NULL, NULL, 'f558066e-50e0-8e08-8add-ca042207eb20', true, false, 'rows', '0', NULL, '\xff9e45aa31b80007a026df4abe388e2745e9f9c5f09b66b8fe8dcc43054d340a386edea0b8efa746f736463f3fe0f2184b46383e35bd200cc9e643f3b395662875432825d7bc', NULL, '\xff9e45aa31b80007a026536baa720015999a631289e331a767b15f45da4e36d8e0cc6a100112fb95', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (17, 1799100661646086, 1799100661646086, NULL, NULL, NULL, '233f1afe-3c76-86de-92e4-78a14e86f610', true, false, 'rows', '1', NULL, '\xff9e45aa31b80007a026c13c116f802798912a147cdfa9655741dac9a501eede2a915235eea23e0321efdcc6ab25e27c265144847be5ab24b49ece573add66a72ed6881c2a63', NULL, '\xff9e45aa31b80007a02618474fd643f18386afaed4cd0e48fd5cdeeea0abe392e73ab04d1274863b', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (18, 1799100661646086, 1799100661646086, NULL, NULL, NULL, '4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d', true, false, 'rows', '2', NULL, '\xff9e45aa31b80007a02667f7f59f1bc7ae53658777c7a0e7ae53dace2d6a465057d0529032fe3357257c7ce962e0fb74d09f9118e4582d511314054c97cd5358b2a2c1838105', NULL, '\xff9e45aa31b80007a0264222b91b316e6329d83d12eea526097a9fd6433dbcee4fc9eb51b7408773', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (19, 1799100661646086, 1799100661646086, NULL, NULL, NULL, '2a77c55d-bb56-8759-96f1-cbfccc9098cc', true, false, 'rows', '3', NULL, '\xff9e45aa31b80007a026739e44d47f157e0e69550c9d6591728fe5dd97334c47e833f2c78d797a0a09ff69a3d2ab38620e04acb6d402487b027b621aa07790da0d9507424db5', NULL, '\xff9e45aa31b80007a026586581f2f5ba07c121e2070f7c19ea94634be812ecfa916acc40a010a94b', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (20, 1799100661646086, 1799100661646086, NULL, NULL, NULL, '6b68b378-ddc1-85f7-a828-8999d6073895', true, false, 'rows', '4', NULL, '\xff9e45aa31b80007a026c58cb52ca1dd7e5c67ee51386f8d3c8d61253240f3505c2a93b99a45deacd9fdafd5b8dc6be5b3aa70922ffdb06cef36912fffc3237b810c03ea38ce', NULL, '\xff9e45aa31b80007a026422f1e585021b6f37de362fd6294e1cd257642ceda999f39ab38aaba4ab8', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (21, 1799100661646086, 1799100661646086, NULL, NULL, NULL, '2b9e1959-3c15-89e6-89a3-29aaf3560f15', true, false, 'rows', '5', NULL, '\xff9e45aa31b80007a0263a9119b278d9f029f617beb20a37a9c745bc22be2cd77dfa1a7a624644d239e4c15f3b4f3f2960092d8393fe184f6ae3aebbea9fe17888bfa0d7ad91', NULL, '\xff9e45aa31b80007a0260ff7449586b6779eae2379f23ae88bdeeb6fa576ce396abeffc6c6698835', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (22, 1799100661695349, 1799100661695349, NULL, NULL, NULL, 'eed3af53-8259-8a70-8b51-9338da1e3f58', true, false, 'hooks', 'free', 'a', '\xff9e45aa31b80007a0267e141084f3ba2e1ab2c559213dc7a1e91eaea4ca103411132f5cc57832e0c0b8a1ea6d0547abc8c58d16760dcde69c5d244479102956eadecf8ac806', NULL, '\xff9e45aa31b80007a026d724d2fe38ae4cccb2c2e591659ba2f630fb0c6a195383c54dd52735e2f34fb6005bf21ff4fbec365edb', 'acme', 'ann', NULL);
INSERT INTO outbox.effects VALUES (23, 1799100661696292, 1799100661696292, NULL, NULL, NULL, '02459c1c-3f32-8de4-a2a8-16a0e552da34', true, false, 'hooks', 'paused', NULL, '\xff9e45aa31b80007a026c2a220ef22aa106c9707a755b6c5a54fb55127f5ca63c903fe19a8b495740945e3773aedfd9ad7e9d82071ce2ce803fe9baabb7ac173eb9b114d640c', NULL, '\xff9e45aa31b80007a0266ed2d529849fe3963759ac2b8a41b1b3dc0f7a9a268269ce08e1ef1234fdc8d4569c43477e52467337a630fb', 'globex', NULL, NULL);
INSERT INTO outbox.effects VALUES (24, 1799100661701254, 1799100661701254, NULL, NULL, NULL, 'c470470c-e34c-8748-8e85-a14f0d0b5c54', true, false, 'hooks', 'held', NULL, '\xff9e45aa31b80007a026955fc1a116fcb40e9333414e1f95e00bfa03eee5b4c5855879e0ebc74d6f1be44f6087499cf00639cbe1c4da6da55beb60223a1e6100b1fbfb8ed3e2', NULL, '\xff9e45aa31b80007a026947b446a97b93054b8914a4ab1f6f4b4fbad0df4cdd48782be9d351f6a5e6c426783ed350cf923c06a36', 'acme', NULL, true);
INSERT INTO outbox.effects VALUES (25, 1799100661707647, 1799100661707647, NULL, NULL, NULL, '8adc56d4-c7be-8f0c-8812-16a4904fb937', false, false, 'hooks', '', NULL, '\xff9e45aa31b80007a026026419233129acd54699d3458158619643edb55eed4852059198d323cd2cf5db5af3556bd72fac7b3b60c8f7de41ac3ca89f5a3341c88c137826665a', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (26, 1799100661753794, 1799100661753794, NULL, NULL, NULL, '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', true, true, 'edit/write', 'e1:1', NULL, '\xff9e45aa31b80007a026a34bde04bd9ced00611bbe929fdc3ed4b9c62fd5de79bfb3d8cfab197c8dba934217f26613bd7b9650b7cf2bd08847aa406b65d353ed69e7d8d781a7', NULL, '\xff9e45aa31b80007a0269b120985db5789b3136a9b5fe1a802caf3a859b611007919f0bf90bf1659', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (27, 1799100661763330, 1799100661763330, NULL, NULL, NULL, 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', true, true, 'edit/rest', 'e1:2', NULL, '\xff9e45aa31b80007a026d9ce267ab44df6fb4ea3dab9ce1ed5cb78b904b50848591e7f6970499c7d9a5aafe3831cd3eabfaf92fe9db88e7b2dbd39f2eae91ffad5179fa492e0', NULL, '\xff9e45aa31b80007a02628db1f44416ef2eab93153a0c81d7145d652135fa05fd71a90bcea46ae20', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (28, 1799100661772383, 1799100661772383, NULL, NULL, NULL, '0ef6cd42-3db6-8e43-90ba-95e09a390dde', true, true, 'edit/reply', 'e1:3', NULL, '\xff9e45aa31b80007a026afe83d7df4787cb57cef97350cac5b13f59c5afa98bee44c5758b25087ab60b05a1ef339e32947b341033a35ac063e1b458a63f609c051099d0b81e5', NULL, '\xff9e45aa31b80007a02603ff0183f22e073006562c00b2488cd8fdfe7af3366858e795e8ab755a87', NULL, NULL, NULL);
INSERT INTO outbox.encryption_keys VALUES ('9e45aa31b8', 1799100661139082, NULL, NULL);
INSERT INTO outbox.erasures VALUES (1, 1799100661708176, 1799100661742458, 1, 'operator', 'asked for', 'subject');
INSERT INTO outbox.events VALUES (1, 3, 1799100661333504, 1799100661320887, 8274229439718180977, 1, 'applied', 'running', 'succeeded', 'by-hand', '');
INSERT INTO outbox.events VALUES (2, 4, 1799100661375030, 1799100661367138, 2064750439268583831, 1, 'rejected', 'running', 'failed', 'by-hand', '9e45aa31b8:AAegJu+IacaUH6EkT5wRjcUY/84sIjiHpJTqOKxKoX76K0iQrXyJsg==');
INSERT INTO outbox.events VALUES (3, 5, 1799100661418199, 1799100661410396, 5687930109066914988, 1, 'unknown', 'running', 'unknown', 'by-hand', '9e45aa31b8:AAegJn9/gXO3jkQJxX5j2EbJ7dNJlfbtliq0eXseKZQX6wCFwZlNaw==');
INSERT INTO outbox.events VALUES (4, 6, 1799100661451635, 1799100661448664, 8814257241302904256, 1, 'unknown', 'running', 'unknown', 'by-hand', '');
INSERT INTO outbox.events VALUES (5, 6, 1799100661471820, NULL, NULL, 1, 'abandoned', 'unknown', 'abandoned', 'operator', '9e45aa31b8:AAegJpjoDVA28DwshHHc4k0c9xHC+YiK44weQik2PeBRE4ocdBvMixGh');
INSERT INTO outbox.events VALUES (6, 7, 1799100661504939, NULL, NULL, 0, 'cancelled', 'pending', 'cancelled', 'operator', '9e45aa31b8:AAegJknPhqCV9b9e3YEM07twHgt+Q5wPwI53zlT/qkZqhoxCW3NwDdbN');
INSERT INTO outbox.events VALUES (7, 9, 1799100661587391, 1799100661584226, 5560193725198507525, 1, 'unknown', 'running', 'pending', 'by-hand', '');
INSERT INTO outbox.events VALUES (8, 14, 1799100661630510, 1799100661628957, 7621253461161842896, 1, 'unknown', 'running', 'unknown', 'host:31980', '9e45aa31b8:AAegJp0CXOnJFiT3MTeD2pgMCCtiABN3druSwmR9J6s1XqgYMuDi8SJGOJPjBp8x4yCoOL3XKxwz1qn3OOCXnHzREw==');
INSERT INTO outbox.events VALUES (9, 20, 1799100661709242, NULL, NULL, 0, 'confirmed', 'pending', 'succeeded', 'host:31980', '');
INSERT INTO outbox.events VALUES (10, 25, 1799100661720406, NULL, NULL, 0, 'erased', 'pending', 'cancelled', 'operator', '9e45aa31b8:AAegJpGPtvcbtWopWWkN9PDVnQAMqscrzXW+srPD/vs6P1WhOp9plB8=');
INSERT INTO outbox.handler_runs VALUES (1, 16, 1799100661683911, 1799100661683911, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (2, 17, 1799100661683911, 1799100661683911, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (3, 18, 1799100661683911, 1799100661683911, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (4, 20, 1799100661709242, 1799100661709242, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handlers VALUES (0, 'rows', 'succeeded');
INSERT INTO outbox.inbox VALUES (1799100661612148, 'billing', 'message-1');
INSERT INTO outbox.installation VALUES ('test', 0, '7727078497223273893/00000001/16384/16391');
INSERT INTO outbox.job_files VALUES (26, 7167307012684052192, 0, 'test', NULL, '\xee07a5bb06037ea523326ac31aa4dfe6ea2d30b415dba39ad9ba88ad0b8b7bf443a790e51428262d4a2216085d9a81bd27e8cd624784d52298095b793a5f38a45ee68d1f8ae735631d8b9aa8040eeadca22a68e80467ae53343d07e5494844917cdb62d6a4c32186cf5e0cc6d273173d2acd582464d1a4b2e762756945c8a713438eb16b6b8b7d9c268e8bbb7fc8de2deb173872ad90');
INSERT INTO outbox.job_waits VALUES (27, 1799100661766282, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, NULL);
INSERT INTO outbox.job_waits VALUES (28, 4611686018427387904, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, 'reply');
INSERT INTO outbox.jobs VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 1799100661747029, 600000000, false, 'edit', 'e1', NULL, NULL);
INSERT INTO outbox.lines VALUES (22, 22, 1799100661695349, 52, false, 'hooks acme', 'a');
INSERT INTO outbox.marks VALUES (0, 0, 1799100661024122, false, '', NULL);
INSERT INTO outbox.marks VALUES (6669889376154105149, 1799100661763330, 1799100676763330, false, 'host:31980:185c62b0', NULL);
INSERT INTO outbox.marks VALUES (703239984923269344, 1799100661772383, 1799100676772383, false, 'host:31980:185c62b0', NULL);
INSERT INTO outbox.pauses VALUES (1, 1799100661594830, true, 'refund', 'operator', 'outage');
INSERT INTO outbox.pauses VALUES (2, 1799100661700038, true, 'hooks globex', 'operator', 'unpaid');
INSERT INTO outbox.places VALUES ('c8b5424e-bb07-80e7-b2f2-e973392a7694', 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', 1, true, 'report/extract', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', 1, true, 'edit/write', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', 2, true, 'edit/rest', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '0ef6cd42-3db6-8e43-90ba-95e09a390dde', 3, true, 'edit/reply', NULL, false, NULL);
INSERT INTO outbox.prune_mark VALUES (0, 0, '');
INSERT INTO outbox.secrets VALUES ('digests', '9e45aa31b8:AAegJr67RYdAI8kBAUZp55iLuOiCWzfsEWNI20wj92b7N95oclZuMBgcqibaP1yXN0r21o+8qa8Zh5oBv0Yz5CXUgxjZwGZOotX0SLuV04Afc1RCQKonAcc/TMtK2E6U');
INSERT INTO outbox.signals VALUES (2, 1799100661745764, NULL, 'f6c80634-6ad9-42d0-b751-4710b096fbd4', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '9e45aa31b8:AAegJgnBMreWQbSpYyGf0sVT+by8p3OfDkE6U8MQUs52q2J+4uljmw==');
INSERT INTO outbox.signals VALUES (1, 1799100661744950, 28, 'd2c157a6-eee1-4991-af5d-f9b01e9f5f5d', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '9e45aa31b8:AAegJpVdMt/GD907wHcl3U4JXvvRh8KBv5hsyGSWePJD5gtIR7I=');
INSERT INTO outbox.standings VALUES (1, 1799100661214366, 9189510910349531993, NULL, NULL, NULL, 'ship', 'succeeded', NULL, NULL, NULL);
INSERT INTO outbox.standings VALUES (2, 1799100661293436, 2712652914032871464, 1799100661288868, NULL, NULL, 'ship', 'succeeded', 'by-hand', NULL, NULL);
INSERT INTO outbox.standings VALUES (3, 1799100661333504, NULL, NULL, NULL, NULL, 'ship', 'succeeded', NULL, '{"state":"succeeded","attempts":1,"applied_by":8274229439718180977}', '9e45aa31b8:AAegJlmsbYcRlfQD0teLMs89yBjCVvryjTvz9q+R828ayL/F8IBxkHI=');
INSERT INTO outbox.standings VALUES (4, 1799100661375030, NULL, NULL, NULL, NULL, 'ship', 'failed', NULL, '{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799100661.367138,"retrying_since":1799100661.367138,"error":"\u00029e45aa31b803987112:AAegJiqvpnCiq4AKPfjckz94FnB/PmMETH6RF0aIcmy6rJdh+zjidA=="}', NULL);
INSERT INTO outbox.standings VALUES (5, 1799100661418199, NULL, NULL, NULL, 1799100661418199, 'ship', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799100661.4182603,"doubts":[{"claim":null,"began":1799100661.410396,"ended":1799100661.418199,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799100661.410396,"retrying_since":1799100661.410396,"error":"\u00029e45aa31b84db0464c:AAegJg7QWDAbU7mwAgeFrpDVevI6fmsoIJly6vhoQkCLK5sf1NmhDg=="}', NULL);
INSERT INTO outbox.standings VALUES (6, 1799100661471820, NULL, NULL, NULL, NULL, 'ship', 'abandoned', NULL, '{"state":"abandoned","attempts":1,"due_at":1799100661.4517255,"doubts":[{"claim":null,"began":1799100661.448664,"ended":1799100661.451635,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799100661.448664,"retrying_since":1799100661.448664}', NULL);
INSERT INTO outbox.standings VALUES (7, 1799100661504939, NULL, NULL, NULL, NULL, 'ship', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (9, 1799100661587391, NULL, NULL, 1799100661587490, 1799100691587391, 'refund', 'pending', NULL, '{"attempts":1,"due_at":1799100661.5874903,"doubts":[{"claim":null,"began":1799100661.584226,"ended":1799100661.587391,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799100661.584226,"retrying_since":1799100661.584226}', NULL);
INSERT INTO outbox.standings VALUES (13, 1799100661627450, 6761989775957483420, 1799100661617189, NULL, NULL, 'charge', 'succeeded', 'host:31980', NULL, '9e45aa31b8:AAegJkmoCM14bsx2YN69feoVPbt8FAYGK8tvOrIwn6XaCt5lEWgMtMSLF7NwKw+BmA==');
INSERT INTO outbox.standings VALUES (14, 1799100661630510, NULL, NULL, NULL, 1799100661630510, 'charge', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799100661.63051,"doubts":[{"claim":null,"began":1799100661.628957,"ended":1799100661.63051,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799100661.628957,"retrying_since":1799100661.628957,"error":"\u00029e45aa31b808904bf5:AAegJvIhxrQNxwICLnI5LWUHsMuvspTrXdXVA18zOlcNLarWhvbrxpoV3HQhbv3PRh8IcIcuG3VNfdC75bXIhXowHw=="}', NULL);
INSERT INTO outbox.standings VALUES (15, 1799100661643827, 6700510448296281518, 1799100661640185, NULL, NULL, 'report/extract', 'succeeded', 'host:31980', NULL, '9e45aa31b8:AAegJrfZXR6gvhT+P7bxq678SNmI9ihUHFpkCF5peZSFOGP6GuU=');
INSERT INTO outbox.standings VALUES (24, 1799100661701254, NULL, NULL, NULL, NULL, 'hooks', 'pending', NULL, '{"approval":"awaited"}', NULL);
INSERT INTO outbox.standings VALUES (20, 1799100661709242, NULL, NULL, NULL, NULL, 'rows', 'succeeded', NULL, '{"state":"succeeded"}', '9e45aa31b8:AAegJswUVEVH1glP/TxzxMBVvfvqujFCbgnj6WktaYk4VVYniezk5blulw==');
INSERT INTO outbox.standings VALUES (25, 1799100661720406, NULL, NULL, NULL, NULL, 'hooks', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (26, 1799100661761426, 5816624743110684737, 1799100661753794, NULL, NULL, 'edit/write', 'succeeded', 'host:31980', NULL, '9e45aa31b8:AAegJl7Z4d0dvarb3oeNBrhsAWtBhPSfbUp7k3mLOxQ2PqX+6C2V8ztberEKB6B1HTwVFEcpBEBWCsSFcyjwX/UOcat098lSaoXWc1aC53uj9L6cb/QMJthwSJQ2WpEXTKucZec83Oqm54Kl4p2qTSX1IDgu3kXbFEwuI8+c9h2/AyGXkowp4OAlkayXJqX4r7agJ1dQQXgFvnTGT/+m184+5sEMt8qq4IiFeIxXI3HG3D9ma9cyHUq5pxmjGTm8ngqGxfQ0Zdiq66xDFxos9ATR+Hg0XJP1GBUpcn9ny5sL6ffhmgcdeSQBTIeFSPr7e5XexoOnDFYy+pSySv9xb/JA3RkcvPZy4gkdnAq8SoezK5JoQnQB6WiW');
INSERT INTO outbox.standings VALUES (27, 1799100661770107, 6669889376154105149, 1799100661763330, NULL, NULL, 'edit/rest', 'succeeded', 'host:31980', NULL, NULL);
INSERT INTO outbox.standings VALUES (28, 1799100661777363, 703239984923269344, 1799100661772383, NULL, NULL, 'edit/reply', 'succeeded', 'host:31980', NULL, '9e45aa31b8:AAegJk9rFhe/RK1Kqm3td7Kd3heMcUpmPTz0GuRAQSgqFBcfaz3CHNbk');
INSERT INTO outbox.successes VALUES (16, 18, 1799100661683905, 7511076484091615018, 1799100661673963, 3, 'rows', 'by-hand', NULL, '9e45aa31b8:AAegJnA/OkX3H+hfzVOp4wh7Ba5PnaMX8xOAni7R4tyaeHVWRiig9e45aa31b8:AAegJuBZArjq3YHnu0MDoLPax/2ocwNHHc8PavVLv/1F44eELPSe9e45aa31b8:AAegJmd3kGrUkJjLEgQuf+q4dpIeLXhO1bNMqurAp80n/LhguXZa', NULL);
INSERT INTO outbox.tallies VALUES (2, 1, true, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (3, 1, false, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (4, 1, false, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (5, 1, false, 'ship', 'failed');
INSERT INTO outbox.tallies VALUES (6, 1, false, 'ship', 'unknown');
INSERT INTO outbox.tallies VALUES (7, 1, false, 'ship', 'unknown');
INSERT INTO outbox.tallies VALUES (8, -1, false, 'ship', 'unknown');
INSERT INTO outbox.tallies VALUES (9, 1, false, 'ship', 'abandoned');
INSERT INTO outbox.tallies VALUES (10, 1, false, 'ship', 'cancelled');
INSERT INTO outbox.tallies VALUES (11, 1, false, 'refund', 'pending');
INSERT INTO outbox.tallies VALUES (12, 1, false, 'charge', 'succeeded');
INSERT INTO outbox.tallies VALUES (13, 1, false, 'charge', 'unknown');
INSERT INTO outbox.tallies VALUES (14, 1, false, 'report/extract', 'succeeded');
INSERT INTO outbox.tallies VALUES (15, 3, false, 'rows', 'succeeded');
INSERT INTO outbox.tallies VALUES (17, 1, true, 'hooks', 'pending');
INSERT INTO outbox.tallies VALUES (18, 1, false, 'rows', 'succeeded');
INSERT INTO outbox.tallies VALUES (19, 1, false, 'hooks', 'cancelled');
INSERT INTO outbox.tallies VALUES (20, 1, false, 'edit/write', 'succeeded');
INSERT INTO outbox.tallies VALUES (21, 1, false, 'edit/rest', 'succeeded');
INSERT INTO outbox.tallies VALUES (22, 1, false, 'edit/reply', 'succeeded');
INSERT INTO outbox.version VALUES ('0004');
SELECT pg_catalog.setval('outbox.clock_steps_n_seq', 1, false);
SELECT pg_catalog.setval('outbox.cursors_id_seq', 1, true);
SELECT pg_catalog.setval('outbox.effects_seq_seq', 28, true);
SELECT pg_catalog.setval('outbox.erasures_n_seq', 1, true);
SELECT pg_catalog.setval('outbox.events_n_seq', 10, true);
SELECT pg_catalog.setval('outbox.handler_runs_n_seq', 4, true);
SELECT pg_catalog.setval('outbox.pauses_n_seq', 2, true);
SELECT pg_catalog.setval('outbox.restores_n_seq', 1, false);
SELECT pg_catalog.setval('outbox.signals_n_seq', 2, true);
SELECT pg_catalog.setval('outbox.tallies_n_seq', 22, true);
ALTER TABLE ONLY outbox.agent_calls
    ADD CONSTRAINT agent_calls_pkey PRIMARY KEY (scope, number);
ALTER TABLE ONLY outbox.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY outbox.arrivals
    ADD CONSTRAINT arrivals_pkey PRIMARY KEY (destination, tenant, due_at, seq);
ALTER TABLE ONLY outbox.backlog
    ADD CONSTRAINT backlog_pkey PRIMARY KEY (destination, ordered, due_at, seq);
ALTER TABLE ONLY outbox.bookmarks
    ADD CONSTRAINT bookmarks_pkey PRIMARY KEY (destination, log, at);
ALTER TABLE ONLY outbox.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (token);
ALTER TABLE ONLY outbox.clock_steps
    ADD CONSTRAINT clock_steps_pkey PRIMARY KEY (n);
ALTER TABLE ONLY outbox.cursor_changes
    ADD CONSTRAINT cursor_changes_pkey PRIMARY KEY (cursor_id, generation);
ALTER TABLE ONLY outbox.cursor_runs
    ADD CONSTRAINT cursor_runs_pkey PRIMARY KEY (run);
ALTER TABLE ONLY outbox.cursor_steps
    ADD CONSTRAINT cursor_steps_pkey PRIMARY KEY (cursor_id, step);
ALTER TABLE ONLY outbox.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY outbox.destinations
    ADD CONSTRAINT destinations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY outbox.effects
    ADD CONSTRAINT effects_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY outbox.encryption_keys
    ADD CONSTRAINT encryption_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY outbox.erasures
    ADD CONSTRAINT erasures_pkey PRIMARY KEY (n);
ALTER TABLE ONLY outbox.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (n);
ALTER TABLE ONLY outbox.evidence
    ADD CONSTRAINT evidence_pkey PRIMARY KEY (destination, seq, token);
ALTER TABLE ONLY outbox.handler_runs
    ADD CONSTRAINT handler_runs_pkey PRIMARY KEY (n);
ALTER TABLE ONLY outbox.handlers
    ADD CONSTRAINT handlers_pkey PRIMARY KEY (destination, state);
ALTER TABLE ONLY outbox.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (consumer, message);
ALTER TABLE ONLY outbox.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (namespace);
ALTER TABLE ONLY outbox.intake_floors
    ADD CONSTRAINT intake_floors_pkey PRIMARY KEY (destination);
ALTER TABLE ONLY outbox.job_files
    ADD CONSTRAINT job_files_pkey PRIMARY KEY (seq, pack, number);
ALTER TABLE ONLY outbox.job_waits
    ADD CONSTRAINT job_waits_pkey PRIMARY KEY (step);
ALTER TABLE ONLY outbox.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY outbox.lines
    ADD CONSTRAINT lines_pkey PRIMARY KEY (destination, ordering_key, place);
ALTER TABLE ONLY outbox.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (token);
ALTER TABLE ONLY outbox.cursors
    ADD CONSTRAINT one_cursor_per_partition UNIQUE (name, part);
ALTER TABLE ONLY outbox.effects
    ADD CONSTRAINT one_effect_per_id UNIQUE (id);
ALTER TABLE ONLY outbox.prune_mark
    ADD CONSTRAINT one_mark_per_scope PRIMARY KEY (scope);
ALTER TABLE ONLY outbox.places
    ADD CONSTRAINT one_place_per_effect UNIQUE (effect);
ALTER TABLE ONLY outbox.signals
    ADD CONSTRAINT one_signal_per_id UNIQUE (id);
ALTER TABLE ONLY outbox.passed_over
    ADD CONSTRAINT passed_over_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY outbox.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (n);
ALTER TABLE ONLY outbox.places
    ADD CONSTRAINT places_pkey PRIMARY KEY (job, number);
ALTER TABLE ONLY outbox.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (destination, ordered, due_at, seq);
ALTER TABLE ONLY outbox.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY outbox.rejections
    ADD CONSTRAINT rejections_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY outbox.relays
    ADD CONSTRAINT relays_pkey PRIMARY KEY (name);
ALTER TABLE ONLY outbox.restores
    ADD CONSTRAINT restores_pkey PRIMARY KEY (n);
ALTER TABLE ONLY outbox.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY outbox.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY outbox.sign_outs
    ADD CONSTRAINT sign_outs_pkey PRIMARY KEY (session);
ALTER TABLE ONLY outbox.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (n);
ALTER TABLE ONLY outbox.standings
    ADD CONSTRAINT standings_pkey PRIMARY KEY (destination, seq);
ALTER TABLE ONLY outbox.successes
    ADD CONSTRAINT successes_pkey PRIMARY KEY (destination, last_seq, first_seq);
ALTER TABLE ONLY outbox.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (destination, state, n);
ALTER TABLE ONLY outbox.targets
    ADD CONSTRAINT targets_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY outbox.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (tenant, destination);
ALTER TABLE ONLY outbox.tool_calls
    ADD CONSTRAINT tool_calls_pkey PRIMARY KEY (job, number);
ALTER TABLE ONLY outbox.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (destination);
ALTER TABLE ONLY outbox.version
    ADD CONSTRAINT version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY outbox.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (seq);
CREATE INDEX approvals_by_expiry ON outbox.approvals USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX effects_of_run ON outbox.effects USING btree (run, run_step) WHERE (run IS NOT NULL);
CREATE INDEX effects_of_subject ON outbox.effects USING btree (subject, seq) WHERE (subject IS NOT NULL);
CREATE INDEX effects_of_tenant ON outbox.effects USING btree (tenant, seq) WHERE (tenant IS NOT NULL);
CREATE INDEX events_of_effect ON outbox.events USING btree (seq);
CREATE INDEX events_of_lost_claim ON outbox.events USING btree (claim) WHERE (kind = 'lost'::text);
CREATE INDEX handler_runs_of_effect ON outbox.handler_runs USING btree (seq);
CREATE INDEX handler_runs_owed ON outbox.handler_runs USING btree (destination, state, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX job_waits_by_job ON outbox.job_waits USING btree (job) WHERE (NOT has_ended);
CREATE INDEX job_waits_by_time ON outbox.job_waits USING btree (until) WHERE (NOT has_ended);
CREATE INDEX jobs_by_runner ON outbox.jobs USING btree (run_by) WHERE (run_by IS NOT NULL);
CREATE INDEX jobs_of_subject ON outbox.jobs USING btree (subject) WHERE (subject IS NOT NULL);
CREATE INDEX jobs_unfinished ON outbox.jobs USING btree (touched_at) WHERE (NOT finished);
CREATE INDEX passed_over_by_age ON outbox.passed_over USING btree (open_at, seq);
CREATE INDEX places_by_approval ON outbox.places USING btree (needs_approval_of) WHERE (needs_approval_of IS NOT NULL);
CREATE INDEX places_mismatched ON outbox.places USING btree (job) WHERE (mismatch IS NOT NULL);
CREATE INDEX revisions_of_effect ON outbox.revisions USING btree (seq);
CREATE INDEX runs_of_cursor ON outbox.cursor_runs USING btree (cursor_id, start_step, generation);
CREATE INDEX signals_of_subject ON outbox.signals USING btree (subject) WHERE (subject IS NOT NULL);
CREATE UNIQUE INDEX signals_taken ON outbox.signals USING btree (taken_by) WHERE (taken_by IS NOT NULL);
CREATE INDEX signals_unread ON outbox.signals USING btree (job, name, n) WHERE (taken_by IS NULL);
CREATE INDEX standings_by_state ON outbox.standings USING btree (state, destination, seq) WHERE (state <> 'succeeded'::text);
CREATE INDEX standings_by_time ON outbox.standings USING btree (changed_at) WHERE (state <> 'pending'::text);
CREATE INDEX standings_to_check ON outbox.standings USING btree (destination, check_at) WHERE (check_at IS NOT NULL);
CREATE INDEX standings_unsettled ON outbox.standings USING btree (seq) WHERE (state <> ALL (ARRAY['succeeded'::text, 'pending'::text, 'cancelled'::text, 'abandoned'::text]));
CREATE INDEX successes_by_time ON outbox.successes USING btree (changed_at);
CREATE INDEX tenants_in_turn ON outbox.tenants USING btree (destination, lagging, turn_at) WHERE (turn_at IS NOT NULL);
CREATE UNIQUE INDEX tool_calls_unanswered ON outbox.tool_calls USING btree (intent, first_call) WHERE (intent IS NOT NULL);
CREATE INDEX waits_by_awaited ON outbox.waits USING btree (awaited);
CREATE INDEX waits_for_calls ON outbox.waits USING btree (seq) WHERE ((until IS NOT NULL) OR (awaited_state <> 'pending'::text));
CREATE TRIGGER await_approval AFTER INSERT ON outbox.effects FOR EACH ROW WHEN (new.needs_approval) EXECUTE FUNCTION outbox._await_approval();
CREATE TRIGGER only_encrypted_effects BEFORE INSERT ON outbox.effects FOR EACH ROW WHEN ((length(new.fingerprint) = 32)) EXECUTE FUNCTION outbox._refuse_plain_text();
CREATE TRIGGER only_encrypted_evidence BEFORE INSERT ON outbox.evidence FOR EACH ROW WHEN ((substr(new.result, 1, 1) <> ''::text)) EXECUTE FUNCTION outbox._refuse_plain_text();
CREATE TRIGGER only_encrypted_signals BEFORE INSERT ON outbox.signals FOR EACH ROW WHEN ((substr(new.value, 1, 1) <> ''::text)) EXECUTE FUNCTION outbox._refuse_plain_text();
CREATE TRIGGER stop_old_release BEFORE INSERT ON outbox.claims FOR EACH ROW WHEN ((COALESCE(new.schema_version, 0) < 4)) EXECUTE FUNCTION outbox._stop_old_release();
CREATE TRIGGER stop_old_release BEFORE INSERT OR DELETE OR UPDATE ON outbox.queue FOR EACH STATEMENT EXECUTE FUNCTION outbox._stop_old_release();
CREATE TRIGGER sum_tallies AFTER INSERT ON outbox.tallies FOR EACH ROW WHEN (((NOT new.is_sum) AND (random() < (0.02)::double precision))) EXECUTE FUNCTION outbox._sum_tallies();
CREATE TRIGGER tally_standings_delete AFTER DELETE ON outbox.standings REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION outbox._tally_standings();
CREATE TRIGGER tally_standings_insert AFTER INSERT ON outbox.standings REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION outbox._tally_standings();
CREATE TRIGGER tally_standings_update AFTER UPDATE ON outbox.standings REFERENCING OLD TABLE AS removed NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION outbox._tally_standings();
CREATE TRIGGER tally_successes_delete AFTER DELETE ON outbox.successes REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION outbox._tally_successes();
CREATE TRIGGER tally_successes_insert AFTER INSERT ON outbox.successes REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION outbox._tally_successes();
REVOKE ALL ON FUNCTION outbox._await_approval() FROM PUBLIC;
GRANT SELECT ON TABLE outbox.encryption_keys TO PUBLIC;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE outbox.queue TO PUBLIC;
