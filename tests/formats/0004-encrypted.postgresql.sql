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
    subject text COLLATE pg_catalog."C"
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
INSERT INTO outbox.arrivals VALUES (1799098731324310, 22, 'hooks', 'acme');
INSERT INTO outbox.arrivals VALUES (1799098731325264, 23, 'hooks', 'globex');
INSERT INTO outbox.arrivals VALUES (1799098731327020, 0, 'hooks', 'globex');
INSERT INTO outbox.backlog VALUES (1799098731269739, 9, 56, false, true, 'refund', NULL, 0);
INSERT INTO outbox.backlog VALUES (7226582400000000, 10, 40, false, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 11, 97, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 12, 97, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799098731324310, 22, 52, true, false, 'hooks acme', 'a', 0);
INSERT INTO outbox.backlog VALUES (1799098731325264, 23, 54, false, false, 'hooks globex', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799098731296189, 19, 40, false, false, 'rows', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799098731296189, 21, 40, false, false, 'rows', NULL, 0);
INSERT INTO outbox.claims VALUES (3170548637993807743, 1799098731240745, 1799098731240745, false, 'ship', 'by-hand', '{"target":"here","timeout":0.001}', '[8]', NULL, 4);
INSERT INTO outbox.cursor_changes VALUES (1, 0, 0, 1799098731277357, '{"kind":"created","by":"host:13466","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
INSERT INTO outbox.cursor_runs VALUES (3778865248643135701, 1, 1, 0, 1799098731280630, 1799098761280630, NULL, 1799098731284308, 'finished', 'host:13466');
INSERT INTO outbox.cursor_steps VALUES (1, 0, 1799098731277120, NULL, NULL, '0');
INSERT INTO outbox.cursor_steps VALUES (1, 1, 1799098731283720, 3778865248643135701, 762, '42');
INSERT INTO outbox.cursors VALUES (1, 1, 3778865248643135701, NULL, NULL, NULL, 'sync', '', 'crm/contacts', 'id/1');
INSERT INTO outbox.destinations VALUES ('refund', 0, 0, true, false, NULL);
INSERT INTO outbox.destinations VALUES ('hooks globex', 0, 0, true, false, NULL);
INSERT INTO outbox.effects VALUES (1, 1799098730969239, 1799098730969239, NULL, NULL, NULL, '761888dc-8d62-8924-8536-e15b98f43d98', false, false, 'ship', '', NULL, '\xff9e45aa31b80007a02500efaaf64ce6b4317b84d83b50a9e140eef88e5eff8dba389a8362423c4d6c7f8e91450fe4b40122fc7da73f17b7ccb2b88ea3b38a551e582e717b3d', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (2, 1799098731028525, 1799098731028525, NULL, NULL, NULL, '416f9196-4e82-886c-8e29-2c76454bd484', true, false, 'ship', 'succeeded', NULL, '\xff9e45aa31b80007a02559ec57f4ef80964019887f346f5652bd86d20d0a49070985d66bec09df6cb91bc1da0c71ab4c4ec823ba4ac2f7a197d201d7fc342046ef0ea3f7331c', NULL, '\xff9e45aa31b80007a02535a42092dafd4a298bf68136773716ae77a259fb7b36bced889e2f6b354bd7237e29fa9d0487735d370566324f5505', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (3, 1799098731056307, 1799098731056307, NULL, NULL, NULL, '78b55137-f6f3-8b98-a1de-1871468ab823', true, false, 'ship', 'with result', NULL, '\xff9e45aa31b80007a0254a1aa5ee596441d69bad779fdbf635e856270822e93d38a366cae61397d37ea53b813712e45eb97587ede23a72eb4db24d3b1f8a7d5b6707ecb198d0', NULL, '\xff9e45aa31b80007a0251489edbee89dde3b9d61a082d6b1968ebe6dc4b693c6cb865bcbcf6856e09e70fa0d2248559471a42b42b566e429ab8abe', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (4, 1799098731093527, 1799098731093527, NULL, NULL, NULL, '5896a692-c84f-897c-ae3c-a370bffa3794', true, false, 'ship', 'failed', NULL, '\xff9e45aa31b80007a02597e7cdbdcfe7b2b42cc4d7af9e4c9813998a9a2204e6e7a6ba1962de47d8ebfea69e8d21551600d7090195b2a12e118150ed5109b32095fe364d639e', NULL, '\xff9e45aa31b80007a0255a67ea73031d24f7af2eec4bcc365cd00066f59cb47ab8aa2199f9d8bad4ac82f5fe0464f8f5984fe4f6a8bd', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (5, 1799098731124350, 1799098731124350, NULL, NULL, NULL, '9b9ebb1d-3a4b-814e-b5eb-96862f69aa07', true, false, 'ship', 'unknown', NULL, '\xff9e45aa31b80007a025d57ab47087928310a426f83047b99b618cbeb44f5a5765cebfcd7db9e2b8a9c9d82f00f21a2d33587c18a63fcbe7dab6f19e21ba9618bcd96b8dcf07', NULL, '\xff9e45aa31b80007a025d5e1b3a45fdcda73117595c7b1ab469d46091b9bd53a972aea118c832b09bfe4b5ddadf947d71848c0dd457718', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (6, 1799098731155104, 1799098731155104, NULL, NULL, NULL, '48181dbe-2599-8b7e-9cd9-8ed2ca1934d9', true, false, 'ship', 'abandoned', NULL, '\xff9e45aa31b80007a0252e25ffe1d469fa96f597c253e4612cf2b085fb03ccd15178012b90482b3d09c559a5b25daf9785c49e18729396910e1c098a767bcebcc2a0769013f5', NULL, '\xff9e45aa31b80007a0256669a129e5abd167f205961732ebc4e4713d74cc91349d62d15c3218dd7aa5487f39f0b3d56ba13593cef63b7f702f', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (7, 1799098731205975, 1799098731205975, NULL, NULL, NULL, 'dee9fe20-d106-8cd5-aa73-3e2b501e02b5', true, false, 'ship', 'cancelled', NULL, '\xff9e45aa31b80007a0255b1a2003131bc4b3745fc1e7bf55f6cbcdac916b8c952c00f296aefac544cad07c1ae3308ed85bfbb6694b7473173c22d6912d4a52d0cb9df6714e69', NULL, '\xff9e45aa31b80007a0256de2d2f15bb51b734bf301f3a3f9ad24b8bddce3292c293c61253ca244b9d234e90523c16100c977a46523ee257256', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (8, 1799098731219571, 1799098731219571, NULL, NULL, NULL, '5ca4fbe1-848f-89f8-acf7-9673e10a09c8', true, false, 'ship', 'claimed', NULL, '\xff9e45aa31b80007a025b78a51ede358e20ab9023589c677cf323d94796ce51e777223c86fe31613d56b94e28fcb032647d95099114b610b40f6afcc989566e1a5e82d0a2da6', NULL, '\xff9e45aa31b80007a02541cebc19faea62ed13c113d996e3034c9c15ed3fa4b27cee58c1343841d97725329e8d2595becd06a24e84fc46', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (9, 1799098731245562, 1799098731245562, NULL, NULL, NULL, '24ffb583-c490-8941-8149-2f8fdfe45a52', true, false, 'refund', 'in doubt', NULL, '\xff9e45aa31b80007a0255734f654ef9acdc83ca0290431977addceaae5ed964e3795b5c7292eb6cdda987e9722976e946413e55f90908feae4dec99680ca45828c69433b5e80', NULL, '\xff9e45aa31b80007a025fe5e11cc6e373563c3e73612d0ba9b6fb9741ce23340cba7e55f8ed432a01726aeaf3116a6154f43244761ada479', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (10, 1799098731275189, 7226582400000000, NULL, NULL, NULL, '6bfac5e3-59da-8633-a730-0439c9275da5', true, false, 'ship', 'scheduled', NULL, '\xff9e45aa31b80007a0250f40b2a50fa6230843c13c16961d3d073ac47c00dc3230c1d32436b8113f4c3d90ffcd5ae3cfc04e44df1330ad25c6c7741efd74c59e978866c5cb28', '9e45aa31b8:AAegJVuRVPKHzoOeMpw3+wlJdE23JlVJz7CX2As7xESZhyhnI26FzcFICAxFzkTfeCNBcTo8e1be20MdZYpg9qDBSnkc3UInYJnthqk=', '\xff9e45aa31b80107a0254a7d74fb4ed40435d82ae89a4efe771a681b0737d64c1de7ebfea5fb7461', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (11, 1799098731281677, 1799098731281677, NULL, 3778865248643135701, 0, 'ebc79b70-04bb-847b-af29-16d0fea7ce07', true, false, 'ship', 'first', 'order:42', '\xff9e45aa31b80007a025548008fed9d18a1b8b91eb6f66b45eb1a585150a28872b67cd8c89447df015cfb63e0739d558b952b1bd863c30a1249ba344710f52f8b27c599d30bb', NULL, '\xff9e45aa31b80007a0256d08eba5d3c7971edd607fa2d1d8b0873d74bfdb23cbe29c07d1d1b42ec0d270f86ac5d563bcd6ae9b126c82351956193bf19c75ea8b3bf2780d9167cc088523312e122026b253e671a076026cfe058674ba14db1abb8a', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (12, 1799098731282063, 1799098731282063, NULL, 3778865248643135701, 0, '2076bb09-3090-8b26-999b-d4440f12ad2e', true, false, 'ship', 'second', 'order:42', '\xff9e45aa31b80007a025565796febe0e1fba3a1c4603e454814b87feb9198a26e6ce26af9d74fb236fb0086ac60d9b22ba0214119fd670505becf22efb718b65e9db2207dbaf', NULL, '\xff9e45aa31b80007a02596a87a284f79ccac491945b62efedb65b623956239766c3662a8fc4dda64a184b148655d5264d4b60c1e925eaee7986678f372c1d6ec28d15d4640e1ca560ee33a2c3baafe118968b3bbf43093e494197bb15d73f3dd4b', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (13, 1799098731286242, 1799098731286242, NULL, NULL, NULL, '6faf5119-8b06-8c21-96d0-70b2cdfe967a', true, true, 'charge', 'paid', NULL, '\xff9e45aa31b80007a02569f8fc7aee4d39156c37d16257b9387e4b3c005a09129863aa1421e3b0da285f574e29a3f3361edb171ca3b936ec17821b79b470783cb46f90958f00', NULL, '\xff9e45aa31b80007a025ff9199d662bcdd79d8ac4b8a12d0aefd5498bc6233973865744d5bb92bb7', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (14, 1799098731288440, 1799098731288440, NULL, NULL, NULL, '895a90d6-b621-841c-a832-7c7c030bc645', true, true, 'charge', 'lost', NULL, '\xff9e45aa31b80007a025661b0dae1682246771d6d99eeff6ddf20999e98769590ab92513214beb4a40153c4e553fbeff1acd515c5923b976769a8a2031ac3b7d03cf7ef04010', NULL, '\xff9e45aa31b80007a025cc1a1a2b203fbce323df020a95bb43a9881debd1b5cf1f078c98b64a9cdb', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (15, 1799098731293603, 1799098731293603, NULL, NULL, NULL, 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', true, true, 'report/extract', 'r1:1', NULL, '\xff9e45aa31b80007a025bbab2a24a7b08ea51dbeeb3f2fb18f144d154101c4c6434777a0e66eb0b5269aa628257c9776a4634403d1028577174cb36e57982d094210341fbd8c', NULL, '\xff9e45aa31b80007a0252e5c95e0e4682ca7fafce256bbcbb865bc7c8734f185db4325fc98b4d891', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (16, 1799098731296189, 1799098731296189, NULL, NULL, NULL, 'f558066e-50e0-8e08-8add-ca042207eb20', true, false, 'rows', '0', NULL, '\xff9e45aa31b80007a025923ff12955f3db40b7ee075205c6c762b1159f507c7eb83b0bf24c2bf58ff4272e9ff6a38d6f5ae989bacfeb1efe8ed0410bf996565e885fc3ae3b78', NULL, '\xff9e45aa31b80007a025f0b9210a36d6f7de65178ec317e3ee5ef40633d115c97d9cc73d3c259e39', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (17, 1799098731296189, 1799098731296189, NULL, NULL, NULL, '233f1afe-3c76-86de-92e4-78a14e86f610', true, false, 'rows', '1', NULL, '\xff9e45aa31b80007a025cc2dd212398c929873fe1fe6481530f7fa8790665062d3fe6fc71e0a098db367310060bdb83bdf6824a1ca19975560ec11a4216bd0589707c2f9f29c', NULL, '\xff9e45aa31b80007a025fdab8ae6509d3a033dbb2391a917d48b815bf1e21fe20f44132b48b0c2f4', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (18, 1799098731296189, 1799098731296189, NULL, NULL, NULL, '4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d', true, false, 'rows', '2', NULL, '\xff9e45aa31b80007a0253cad134b0d4ae9ff680b12650d5fb25939626b0094de1819cb927808256ea88306af0e3146f47dc37b6aede79be3805472f793044675e890bbbfbe3f', NULL, '\xff9e45aa31b80007a02520898c438927c003a2d8fa64b8881c0d759ab9345dd0003dfee2ebda7a5a', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (19, 1799098731296189, 1799098731296189, NULL, NULL, NULL, '2a77c55d-bb56-8759-96f1-cbfccc9098cc', true, false, 'rows', '3', NULL, '\xff9e45aa31b80007a02536777dce2fc8ce735afaafe4d452e5d64409ab7febbdad1c95f8e0eac2f69d7bd64300500ceae34f818beb645f69dab7ac54cf2b4d74f75ad704f9ab', NULL, '\xff9e45aa31b80007a025cdfd83a863bb390db530669a4e62d4b9d30cff7b8bb7935ebf1ebb94707e', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (20, 1799098731296189, 1799098731296189, NULL, NULL, NULL, '6b68b378-ddc1-85f7-a828-8999d6073895', true, false, 'rows', '4', NULL, '\xff9e45aa31b80007a025c345e8935fb7905307f6b5ada148b67dd2ad7c477d362ee0b744cebedf2c7e597164a11564b37d8728714423dca86a7a2b5d6ab7009c56ac06f270d4', NULL, '\xff9e45aa31b80007a02541cf0e9c6bc2731ea8e0c41b741d756ab2e7e7f694e4ca6e4d6f075ff3bb', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (21, 1799098731296189, 1799098731296189, NULL, NULL, NULL, '2b9e1959-3c15-89e6-89a3-29aaf3560f15', true, false, 'rows', '5', NULL, '\xff9e45aa31b80007a02539b30db2c7cef5470e43319c7201199fccdfafb04d310c5b1d4862f3b4db64230457fad98fe623877fba692cd599956f21d6a0398f353cc1eafe8f75', NULL, '\xff9e45aa31b80007a02500d2e58b386d9d451e0fd6730e8671582cdd01f79fddd2d3b35ee2a85308', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (22, 1799098731324310, 1799098731324310, NULL, NULL, NULL, 'eed3af53-8259-8a70-8b51-9338da1e3f58', true, false, 'hooks', 'free', 'a', '\xff9e45aa31b80007a02570447eed14a603ca4bd20320881418cf8ca68a5a0761ecb3b45cfcb884c3e0e752229c82daec3b6e27a8045ea5aef32f1920b2e373d084ef4dae6f49', NULL, '\xff9e45aa31b80007a02549cf3e08aabbf28943925b408cef99de63238bb09bfd6044c29f9efc4b14e0876c0850878e726a7a6092', 'acme', 'ann', NULL);
INSERT INTO outbox.effects VALUES (23, 1799098731325264, 1799098731325264, NULL, NULL, NULL, '02459c1c-3f32-8de4-a2a8-16a0e552da34', true, false, 'hooks', 'paused', NULL, '\xff9e45aa31b80007a025c084fa62149b0c1bd29568d0f291976208760293d4a71794d4ed4c78c0be2b9a01542b45bf72a469e5ae9f0cba9dfc6741542cf6c7038b94bfb975bb', NULL, '\xff9e45aa31b80007a0250ba1e6b372e95b86451aaa54ef367ccc2fb25eedc5a5fe786ce71131cc4b967c8f117d3d640e6ba6550f38ed', 'globex', NULL, NULL);
INSERT INTO outbox.effects VALUES (24, 1799098731328130, 1799098731328130, NULL, NULL, NULL, 'c470470c-e34c-8748-8e85-a14f0d0b5c54', true, false, 'hooks', 'held', NULL, '\xff9e45aa31b80007a025850e40fd3b50e43f25ebaf8945c9f0eee4c4a244d6cd7952f2d559589956c4c05c64d53c71592ca0ab22ed8d08de821e1837c3a3fa9c3e3386d3ab2b', NULL, '\xff9e45aa31b80007a02550b0899d7a853a37bac84ac8a8b43a2bb59003730b17644afb90de96ae5c52471bee13fb919fe78a3540', 'acme', NULL, true);
INSERT INTO outbox.effects VALUES (25, 1799098731329195, 1799098731329195, NULL, NULL, NULL, '8adc56d4-c7be-8f0c-8812-16a4904fb937', false, false, 'hooks', '', NULL, '\xff9e45aa31b80007a025e1a66e60afc4d34c754dff5dfc44724691e0df28ceb461580e708f803bdea81c4306a64c56611e25d62fb9f4462692ceeabe884540593438494695b4', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (26, 1799098731348392, 1799098731348392, NULL, NULL, NULL, '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', true, true, 'edit/write', 'e1:1', NULL, '\xff9e45aa31b80007a025770ab1d79c3763e430e96ba84aa3f123f43c84bbeebca4eebe8b244600a267b6b8d0342a568ac50f8640af23da2dce74a2462ccbe9656d9c8ba5dcb4', NULL, '\xff9e45aa31b80007a02503512071d2f303fa649e22d8a6d746f3d581eb690bc0579a2f9e4f1977fc', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (27, 1799098731350693, 1799098731350693, NULL, NULL, NULL, 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', true, true, 'edit/rest', 'e1:2', NULL, '\xff9e45aa31b80007a02510d6f05d1cf1adc4f4a75768b4922dc97b56c159d4c3c72c7d21125c1bf9ad70082cf812d9b8bdac03666116c0ba8409c49777b2a152d727163acfac', NULL, '\xff9e45aa31b80007a025f649f8d03230d469e966a92436101a9b9cec80ffb6788a6db3a6a171e254', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (28, 1799098731354383, 1799098731354383, NULL, NULL, NULL, '0ef6cd42-3db6-8e43-90ba-95e09a390dde', true, true, 'edit/reply', 'e1:3', NULL, '\xff9e45aa31b80007a025d5301a585e3d1a698c9eb7464738ffc39ebef78450f545eb4e9579664a6776d403ea48ac118fa252a3f13ab48abb4e166327c5e8908d8b1c10c39312', NULL, '\xff9e45aa31b80007a02508914761ad4686addd6bfb98754e0de64b0fc76665f95c0d15cb9f251752', NULL, NULL, NULL);
INSERT INTO outbox.encryption_keys VALUES ('9e45aa31b8', 1799098730961570, NULL, NULL);
INSERT INTO outbox.erasures VALUES (1, 1799098731329715, 1799098731344327, 1, 'operator', 'asked for', 'subject');
INSERT INTO outbox.events VALUES (1, 3, 1799098731085172, 1799098731080561, 2940677687220372195, 1, 'applied', 'running', 'succeeded', 'by-hand', '');
INSERT INTO outbox.events VALUES (2, 4, 1799098731119405, 1799098731115378, 4093073655881748181, 1, 'rejected', 'running', 'failed', 'by-hand', '9e45aa31b8:AAegJWZCVTqrid4TmHJqi9r7Z6cvr3qTrsE1llmJL9LxxgMXumndRw==');
INSERT INTO outbox.events VALUES (3, 5, 1799098731152898, 1799098731146114, 7359693697654140765, 1, 'unknown', 'running', 'unknown', 'by-hand', '9e45aa31b8:AAegJYanDYELpg4AoOPtXQyOsNlyqD77R0RVswYs0ycn4/4oMYF59w==');
INSERT INTO outbox.events VALUES (4, 6, 1799098731185556, 1799098731180330, 4947975456508319427, 1, 'unknown', 'running', 'unknown', 'by-hand', '');
INSERT INTO outbox.events VALUES (5, 6, 1799098731195192, NULL, NULL, 1, 'abandoned', 'unknown', 'abandoned', 'operator', '9e45aa31b8:AAegJUCS1bcW2ZEiyQ9XgJcEL9AvxuR+QHC4Tv6qvx76cClMhfP8aU6a');
INSERT INTO outbox.events VALUES (6, 7, 1799098731213360, NULL, NULL, 0, 'cancelled', 'pending', 'cancelled', 'operator', '9e45aa31b8:AAegJTs3m2hULWsX8aumJQlEjDT4E/0IsFlW+A0bghrA6+xehOmhFJ4c');
INSERT INTO outbox.events VALUES (7, 9, 1799098731269656, 1799098731267734, 7359343473903917087, 1, 'unknown', 'running', 'pending', 'by-hand', '');
INSERT INTO outbox.events VALUES (8, 14, 1799098731288905, 1799098731288440, 5470089780057932419, 1, 'unknown', 'running', 'unknown', 'host:13466', '9e45aa31b8:AAegJU3azjLIHVyyL5d5CiXs3YNPDw6+l4ZZm+Z9/y529zFkixU4GUNza4NrRtNIQxULTz8IZm17YAHKkJVYfXYvqQ==');
INSERT INTO outbox.events VALUES (9, 20, 1799098731331792, NULL, NULL, 0, 'confirmed', 'pending', 'succeeded', 'host:13466', '');
INSERT INTO outbox.events VALUES (10, 25, 1799098731336883, NULL, NULL, 0, 'erased', 'pending', 'cancelled', 'operator', '9e45aa31b8:AAegJa5s036QkF0qz9kZSgCDv4n/fidlMTcSWs7ZEFKV7APUhrhuoCY=');
INSERT INTO outbox.handler_runs VALUES (1, 16, 1799098731318954, 1799098731318954, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (2, 17, 1799098731318954, 1799098731318954, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (3, 18, 1799098731318954, 1799098731318954, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (4, 20, 1799098731331792, 1799098731331792, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handlers VALUES (0, 'rows', 'succeeded');
INSERT INTO outbox.inbox VALUES (1799098731282424, 'billing', 'message-1');
INSERT INTO outbox.installation VALUES ('test', 0, '7727070208932984010/00000001/16384/16391');
INSERT INTO outbox.job_files VALUES (26, 7055056850484963991, 0, 'test', NULL, '\x89ec34c311a15285a392febde95b448f63f2f42df37efe9385a3b555a641b72e3ac7c218c51c1ff8e481fdfa4064965c8ef55abb927c59984c6eda814c6a0a9d858528ea86a70378c14509d6f079e2ce128f3b355754dafe2befe0804681ef6b6fec6535757b7f1eeaf2ae3ea362f4de3ef63e89a1742a3b4bef7e2975537ccacc4c06060d5594b51fc7ccaaff06ca9aeef9a78ca6a8');
INSERT INTO outbox.job_waits VALUES (27, 1799098731352116, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, NULL);
INSERT INTO outbox.job_waits VALUES (28, 4611686018427387904, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, 'reply');
INSERT INTO outbox.jobs VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 1799098731346275, 600000000, false, 'edit', 'e1', NULL);
INSERT INTO outbox.lines VALUES (22, 22, 1799098731324310, 52, false, 'hooks acme', 'a');
INSERT INTO outbox.marks VALUES (0, 0, 1799098730927271, false, '', NULL);
INSERT INTO outbox.marks VALUES (8834762642837786181, 1799098731350693, 1799098746350693, false, 'host:13466:fa42794d', NULL);
INSERT INTO outbox.marks VALUES (9178198480068081068, 1799098731354383, 1799098746354383, false, 'host:13466:fa42794d', NULL);
INSERT INTO outbox.pauses VALUES (1, 1799098731273869, true, 'refund', 'operator', 'outage');
INSERT INTO outbox.pauses VALUES (2, 1799098731327020, true, 'hooks globex', 'operator', 'unpaid');
INSERT INTO outbox.places VALUES ('c8b5424e-bb07-80e7-b2f2-e973392a7694', 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', 1, true, 'report/extract', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', 1, true, 'edit/write', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', 2, true, 'edit/rest', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '0ef6cd42-3db6-8e43-90ba-95e09a390dde', 3, true, 'edit/reply', NULL, false, NULL);
INSERT INTO outbox.prune_mark VALUES (0, 0, '');
INSERT INTO outbox.secrets VALUES ('digests', '9e45aa31b8:AAegJdFc+vxAg/lTV65GBHgApKFr3QgafpbykLXgzUWpBav9z2x1qP69RJtyO2VSkEPC7n30VmT/l+VY6VBHbhCwjl3HDFYwyfaFf49vXtyIGmLX2mnBNvtAeFXuv3xu');
INSERT INTO outbox.signals VALUES (2, 1799098731345512, NULL, 'e2efe58b-84dd-4811-9b6e-585023fc4352', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '9e45aa31b8:AAegJSpWpke6C12sLA71kwdqEhVHsacp8FED//RqNhiWpL7OFLRbyw==');
INSERT INTO outbox.signals VALUES (1, 1799098731344936, 28, 'e0457c7b-5862-460a-b152-d62652e1c949', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '9e45aa31b8:AAegJWhGH3LEMV0veOwXEXXPiJ0bT4eRtwesX1jteQCAvOj69xc=');
INSERT INTO outbox.standings VALUES (1, 1799098730998988, 24156018935312221, NULL, NULL, NULL, 'ship', 'succeeded', NULL, NULL, NULL);
INSERT INTO outbox.standings VALUES (2, 1799098731055564, 178321645824192582, 1799098731051357, NULL, NULL, 'ship', 'succeeded', 'by-hand', NULL, NULL);
INSERT INTO outbox.standings VALUES (3, 1799098731085172, NULL, NULL, NULL, NULL, 'ship', 'succeeded', NULL, '{"state":"succeeded","attempts":1,"applied_by":2940677687220372195}', '9e45aa31b8:AAegJY5W/bHa/qy+9D68ZQY4y0sJ0AOtC72ACK+1C7wj/Djlcyr1B70=');
INSERT INTO outbox.standings VALUES (4, 1799098731119405, NULL, NULL, NULL, NULL, 'ship', 'failed', NULL, '{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799098731.115378,"retrying_since":1799098731.115378,"error":"\u00029e45aa31b803987112:AAegJdGE99lfQR7YwGSEb7g5vzjsAcELFYPbD01TDAiLCEe3n/n9UQ=="}', NULL);
INSERT INTO outbox.standings VALUES (5, 1799098731152898, NULL, NULL, NULL, 1799098731152898, 'ship', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799098731.1529572,"doubts":[{"claim":null,"began":1799098731.146114,"ended":1799098731.152898,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799098731.146114,"retrying_since":1799098731.146114,"error":"\u00029e45aa31b84db0464c:AAegJTQ8DdePhapYZAvT3z4CLPwjym5JHYsufhBIlauZ1oerbVZFzQ=="}', NULL);
INSERT INTO outbox.standings VALUES (6, 1799098731195192, NULL, NULL, NULL, NULL, 'ship', 'abandoned', NULL, '{"state":"abandoned","attempts":1,"due_at":1799098731.1856492,"doubts":[{"claim":null,"began":1799098731.18033,"ended":1799098731.185556,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799098731.18033,"retrying_since":1799098731.18033}', NULL);
INSERT INTO outbox.standings VALUES (7, 1799098731213360, NULL, NULL, NULL, NULL, 'ship', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (9, 1799098731269656, NULL, NULL, 1799098731269739, 1799098761269656, 'refund', 'pending', NULL, '{"attempts":1,"due_at":1799098731.2697387,"doubts":[{"claim":null,"began":1799098731.267734,"ended":1799098731.269656,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799098731.267734,"retrying_since":1799098731.267734}', NULL);
INSERT INTO outbox.standings VALUES (13, 1799098731287197, 2432994999606589413, 1799098731286242, NULL, NULL, 'charge', 'succeeded', 'host:13466', NULL, '9e45aa31b8:AAegJZkJRBL8Jt1y8QgaIotUcIAyuL6AXn32vbHOfl63r/T9KueBM3Hy0Fsq6NJosQ==');
INSERT INTO outbox.standings VALUES (14, 1799098731288905, NULL, NULL, NULL, 1799098731288905, 'charge', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799098731.288905,"doubts":[{"claim":null,"began":1799098731.28844,"ended":1799098731.288905,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799098731.28844,"retrying_since":1799098731.28844,"error":"\u00029e45aa31b808904bf5:AAegJXCNnF2vqtkGl3UZEt27eNGEZvyBkH8a0Rn5CUrzSjEnYjV18bA0qizK4Yq4hoE50CogW8PCmfz9+cj4DHqpAA=="}', NULL);
INSERT INTO outbox.standings VALUES (15, 1799098731294228, 4647430717999182130, 1799098731293603, NULL, NULL, 'report/extract', 'succeeded', 'host:13466', NULL, '9e45aa31b8:AAegJWSWGcWmjmRxsi2t75YhUJ9FKSt5Lm4dRY8c+8lw4m0P/rw=');
INSERT INTO outbox.standings VALUES (24, 1799098731328130, NULL, NULL, NULL, NULL, 'hooks', 'pending', NULL, '{"approval":"awaited"}', NULL);
INSERT INTO outbox.standings VALUES (20, 1799098731331792, NULL, NULL, NULL, NULL, 'rows', 'succeeded', NULL, '{"state":"succeeded"}', '9e45aa31b8:AAegJQJzv138Nb+30JmgnJS/kBrsaedx+dKDDXSUdllehIcbrkww/3lWDw==');
INSERT INTO outbox.standings VALUES (25, 1799098731336883, NULL, NULL, NULL, NULL, 'hooks', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (26, 1799098731349608, 2928054103213945702, 1799098731348392, NULL, NULL, 'edit/write', 'succeeded', 'host:13466', NULL, '9e45aa31b8:AAegJfu29dCsj7XHzTZCKMjSZPQalIdoxDFU9CjwpQxF+NPfq8YMVJBvKuiJUHGu08lT4pe5lz6X2YNryGdyL5PldMqY8nS4tDknX56Brie3+r/Lcn3mlZXnoxaF1MF5KVAmGOTj8KMyLYDAcr8jeNefzC2nH0cqgM5mJqMrUGQrYz2AFppKqrmQGe15Tsy3d+fMaKOzpYUnju8WW8+MBg9M7qmh9V4BxnpCSvTAvvLCBzzMw4pdJDOwLSroBnTOb4g2qRE7Qt4lwohUG9tayyhwYxANsSTI6ScpzadBxgAd+EomWJnrigzpGkz36ZBzBFeena9gLMbbB+RO43MuF7FBhlK49o+IoOfo9SRNlUNN4vh3HjOakw+j');
INSERT INTO outbox.standings VALUES (27, 1799098731353193, 8834762642837786181, 1799098731350693, NULL, NULL, 'edit/rest', 'succeeded', 'host:13466', NULL, NULL);
INSERT INTO outbox.standings VALUES (28, 1799098731356380, 9178198480068081068, 1799098731354383, NULL, NULL, 'edit/reply', 'succeeded', 'host:13466', NULL, '9e45aa31b8:AAegJXLFaiGDSGFbSmfDKLgzJd2wQFJ3oOI7ZPEf/j2yilBgaSKlBloK');
INSERT INTO outbox.successes VALUES (16, 18, 1799098731318950, 2410837751184783097, 1799098731317688, 3, 'rows', 'by-hand', NULL, '9e45aa31b8:AAegJRbAxufSwecpVBqeh7HvckVCbFMe1WvET9KZVZ2U9VflzJ699e45aa31b8:AAegJWpFQ6E33Rq+gDIn8evkf9uFCSSShW6FqYLyY/QWcvZhni8+9e45aa31b8:AAegJSljyi12uxbeQyl38JRcsBEhLLQsRhPw/XNI+xjJ8Ql4GWOa', NULL);
INSERT INTO outbox.tallies VALUES (1, 1, false, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (2, 1, false, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (3, 1, false, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (4, 1, false, 'ship', 'failed');
INSERT INTO outbox.tallies VALUES (5, 1, false, 'ship', 'unknown');
INSERT INTO outbox.tallies VALUES (6, 1, false, 'ship', 'unknown');
INSERT INTO outbox.tallies VALUES (7, -1, false, 'ship', 'unknown');
INSERT INTO outbox.tallies VALUES (8, 1, false, 'ship', 'abandoned');
INSERT INTO outbox.tallies VALUES (9, 1, false, 'ship', 'cancelled');
INSERT INTO outbox.tallies VALUES (10, 1, false, 'refund', 'pending');
INSERT INTO outbox.tallies VALUES (11, 1, false, 'charge', 'succeeded');
INSERT INTO outbox.tallies VALUES (12, 1, false, 'charge', 'unknown');
INSERT INTO outbox.tallies VALUES (13, 1, false, 'report/extract', 'succeeded');
INSERT INTO outbox.tallies VALUES (15, 1, false, 'hooks', 'pending');
INSERT INTO outbox.tallies VALUES (17, 4, true, 'rows', 'succeeded');
INSERT INTO outbox.tallies VALUES (18, 1, false, 'hooks', 'cancelled');
INSERT INTO outbox.tallies VALUES (19, 1, false, 'edit/write', 'succeeded');
INSERT INTO outbox.tallies VALUES (21, 1, true, 'edit/rest', 'succeeded');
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
