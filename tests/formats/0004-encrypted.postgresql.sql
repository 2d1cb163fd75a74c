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
CREATE FUNCTION outbox._old_add_effect(destination text, id uuid, key text, fingerprint bytea, payload bytea, is_json boolean, ordering_key text DEFAULT NULL::text, options text DEFAULT NULL::text, due_in bigint DEFAULT NULL::bigint, due_at bigint DEFAULT NULL::bigint, expires_in bigint DEFAULT NULL::bigint, expires_at bigint DEFAULT NULL::bigint, run bigint DEFAULT NULL::bigint, run_step bigint DEFAULT NULL::bigint, created_at bigint DEFAULT NULL::bigint, may_wake boolean DEFAULT true) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_variable
DECLARE
    now bigint := coalesce(created_at, (date_part('epoch', clock_timestamp()) * 1000000)::bigint);
    due bigint := coalesce(due_at, now + due_in, now);
    queue text := CASE WHEN ordering_key IS NULL THEN 'u' ELSE 'o' END || destination;
BEGIN
    WITH added AS (
        INSERT INTO "outbox".effects AS e (id, destination, key, ordering_key, fingerprint, payload,
            is_json, options, created_at, due_at, expires_at, run, run_step)
        VALUES (id, destination, key, ordering_key, fingerprint, payload,
            is_json, options, now, due, coalesce(expires_at, now + expires_in), run, run_step)
        ON CONFLICT ON CONSTRAINT one_effect_per_id DO NOTHING RETURNING e.seq
    )
    -- An ordered effect's row has the due time 0, so that the intake is read in order of seq.
    INSERT INTO "outbox".backlog (due_at, seq, earlier, size, ordered, tried, destination)
    SELECT CASE WHEN ordering_key IS NULL THEN due ELSE 0 END, added.seq, 0, length(payload),
        ordering_key IS NOT NULL, false, destination
    FROM added;
    IF NOT FOUND THEN
        RETURN false;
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
CREATE FUNCTION outbox._old_enqueue(destination text, payload jsonb DEFAULT NULL::jsonb, key text DEFAULT NULL::text, ordering_key text DEFAULT NULL::text, delay interval DEFAULT NULL::interval, at timestamp with time zone DEFAULT NULL::timestamp with time zone, expires interval DEFAULT NULL::interval, expires_at timestamp with time zone DEFAULT NULL::timestamp with time zone, headers jsonb DEFAULT NULL::jsonb, params jsonb DEFAULT NULL::jsonb, on_mismatch text DEFAULT 'raise'::text, bytes bytea DEFAULT NULL::bytea, OUT id uuid, OUT created boolean) RETURNS record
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
    END IF;
    PERFORM "outbox"._check_key(key, 'key');
    IF ordering_key IS NOT NULL THEN
        PERFORM "outbox"._check_key(ordering_key, 'ordering_key');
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
        may_wake => current_setting('max_prepared_transactions') = '0');
    IF NOT created THEN
        -- A statement of its own: the insert can collide with a row that its snapshot does not show.
        IF on_mismatch = 'raise' AND NOT EXISTS (
            SELECT FROM "outbox".effects e WHERE e.id = id AND e.fingerprint IN (mark, ''::bytea)
        ) THEN
            RAISE SQLSTATE 'OW409' USING MESSAGE = format('%s already has an effect with the key '
                '%L and another payload, params or ordering_key. Give a new operation a new key, '
                'or pass on_mismatch => ''keep'' to let the first stand.', destination, key);
        END IF;
    END IF;
END $_$;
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
INSERT INTO outbox.arrivals VALUES (1799101707230195, 22, 'hooks', 'acme');
INSERT INTO outbox.arrivals VALUES (1799101707231077, 23, 'hooks', 'globex');
INSERT INTO outbox.arrivals VALUES (1799101707232620, 0, 'hooks', 'globex');
INSERT INTO outbox.backlog VALUES (1799101707172825, 9, 56, false, true, 'refund', NULL, 0);
INSERT INTO outbox.backlog VALUES (7226582400000000, 10, 40, false, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 11, 97, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 12, 97, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799101707230195, 22, 52, true, false, 'hooks acme', 'a', 0);
INSERT INTO outbox.backlog VALUES (1799101707231077, 23, 54, false, false, 'hooks globex', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799101707197734, 19, 40, false, false, 'rows', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799101707197734, 21, 40, false, false, 'rows', NULL, 0);
INSERT INTO outbox.claims VALUES (6674458980226464702, 1799101707142139, 1799101707142139, false, 'ship', 'by-hand', '{"target":"here","timeout":0.001}', '[8]', NULL, 4);
INSERT INTO outbox.cursor_changes VALUES (1, 0, 0, 1799101707179714, '{"kind":"created","by":"host:15071","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
INSERT INTO outbox.cursor_runs VALUES (3927622356072105748, 1, 1, 0, 1799101707182512, 1799101737182513, NULL, 1799101707186161, 'finished', 'host:15071');
INSERT INTO outbox.cursor_steps VALUES (1, 0, 1799101707179516, NULL, NULL, '0');
INSERT INTO outbox.cursor_steps VALUES (1, 1, 1799101707185650, 3927622356072105748, 762, '42');
INSERT INTO outbox.cursors VALUES (1, 1, 3927622356072105748, NULL, NULL, NULL, 'sync', '', 'crm/contacts', 'id/1');
INSERT INTO outbox.destinations VALUES ('refund', 0, 0, true, false, NULL);
INSERT INTO outbox.destinations VALUES ('hooks globex', 0, 0, true, false, NULL);
INSERT INTO outbox.effects VALUES (1, 1799101706912067, 1799101706912067, NULL, NULL, NULL, '761888dc-8d62-8924-8536-e15b98f43d98', false, false, 'ship', '', NULL, '\xff9e45aa31b80007a026ce0ed92199226a0bc0553ef1711f1c81ac87bd3759a0edb9da65dc8040f72bc7f3801214fbd03b95ef8f3330f0473e72232193908bfec0a02f27a547', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (2, 1799101706953954, 1799101706953954, NULL, NULL, NULL, '416f9196-4e82-886c-8e29-2c76454bd484', true, false, 'ship', 'succeeded', NULL, '\xff9e45aa31b80007a026363402a09219c03906a9c20feb84d377e21f5b6e64bf081f2af5c0d664f09b0ec3a19686924faf8dae3e4b12b732d38b42095c5a2cb6f45cb3f0e0b0', NULL, '\xff9e45aa31b80007a0269e5b73abe43980d7d9f4aed2b14091d2205b8cc54862d584539a4992065e4bdbd2df62ce2c2b7eb7b5a5f66c52293e', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (3, 1799101706980453, 1799101706980453, NULL, NULL, NULL, '78b55137-f6f3-8b98-a1de-1871468ab823', true, false, 'ship', 'with result', NULL, '\xff9e45aa31b80007a026c1267caba77b33d8a05eb762edf0aa8e076956ca186e04300056cd96f3e130e6c15eb9b77bbf58b472b8084daf224afe65fab3c26ebebccaf1ed6b44', NULL, '\xff9e45aa31b80007a026f48b45276cb63a1b2960ca4fc40834e54b78960c1a879a846696399e346eb77225009aecd6697f144904864dbda7e6441a', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (4, 1799101707008264, 1799101707008264, NULL, NULL, NULL, '5896a692-c84f-897c-ae3c-a370bffa3794', true, false, 'ship', 'failed', NULL, '\xff9e45aa31b80007a02605dfdc0147f403e4f16ae7b5d719749095376d01d3eb3401013755e584914ee57b9b27308a0ba80837c2d5d1203f9be5542554a353387ddc7e745daf', NULL, '\xff9e45aa31b80007a02636aca14a4f32409c504d08cac148831aba429d3a92f3f9b278cafd254701e76d1deba722e4b6f306d81579ff', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (5, 1799101707036312, 1799101707036312, NULL, NULL, NULL, '9b9ebb1d-3a4b-814e-b5eb-96862f69aa07', true, false, 'ship', 'unknown', NULL, '\xff9e45aa31b80007a026baa1be32cdbba732c4885a614aee40820d5bea7580eb9b42dd8abe00e7db2780a4d8b5c0e4b56e744813703d6977c380496c0ac302deb2a48b8f4481', NULL, '\xff9e45aa31b80007a026be5a5d21f35398b04b74b5665518339faf1e187476877689ce81e1fc184a7085bfc8d0df1f083f6d1ecf10bdc3', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (6, 1799101707064326, 1799101707064326, NULL, NULL, NULL, '48181dbe-2599-8b7e-9cd9-8ed2ca1934d9', true, false, 'ship', 'abandoned', NULL, '\xff9e45aa31b80007a02672048ef3a94312f395a627f00e13a35392b7a553cd211f46277ca6f309fc99e01d66b38df75e5f287ad3f6d25cff07abf81bcc81fa67247dd3a71dca', NULL, '\xff9e45aa31b80007a0268212f079502c7e2ad5398c2d3362c89dd9160741ee6728632102f17b49403f0d76746ee201f7fe5e59a8ab91090a90', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (7, 1799101707110014, 1799101707110014, NULL, NULL, NULL, 'dee9fe20-d106-8cd5-aa73-3e2b501e02b5', true, false, 'ship', 'cancelled', NULL, '\xff9e45aa31b80007a02646267ccc733c3c07aff9a1734713bea7b9b599007334a4d54d11867cd7cd2aa689a9c6c1b86a5748e0fa1b811f65e4b3c5483d2efe4ca9b6f9460545', NULL, '\xff9e45aa31b80007a026e88fa7603eabf92f5919128497278cdabd324068c0cc4f13dffcea975826ecbed4c28e1a2ae47bec0a430a2fc0860d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (8, 1799101707120376, 1799101707120376, NULL, NULL, NULL, '5ca4fbe1-848f-89f8-acf7-9673e10a09c8', true, false, 'ship', 'claimed', NULL, '\xff9e45aa31b80007a026bc5e12eb23e5811feaedcc76c48f9eade25f00ececcde61fc9946b6410acac1ede41117885bcb53b9f75183ea65ccac8b22289f19cfe97860690de0d', NULL, '\xff9e45aa31b80007a02625a87b007701934930ce7e04a3534a0ff4e0e306452fac6912d240e5590e47ef8de3d44047e21ca7c26e2c0780', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (9, 1799101707148900, 1799101707148900, NULL, NULL, NULL, '24ffb583-c490-8941-8149-2f8fdfe45a52', true, false, 'refund', 'in doubt', NULL, '\xff9e45aa31b80007a026fc91c96b9af0e7b7679ec6fc2bc5897560e49088d287da14cfca89df629d9066c406b994cd19bc618174f82dfd7fa8de692cfad5a66abf8829c4b91d', NULL, '\xff9e45aa31b80007a026dc8f5842cf300bf652b92f5bb4b244dc49c976ea9fe3b8b825a95a9dfe5e2372e3853674552d37ff63052235ee05', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (10, 1799101707177583, 7226582400000000, NULL, NULL, NULL, '6bfac5e3-59da-8633-a730-0439c9275da5', true, false, 'ship', 'scheduled', NULL, '\xff9e45aa31b80007a0262bdb5cbc9794902e2112bb56a2ac80eab042415e75122692c7525e255a2cbe61da9f936567e456840e06f3270f22dddc7130c03111e4d65d74df6d12', '9e45aa31b8:AAegJiL4pX8tYk/GnxZwbFabacWyCQnq2VcTqLvmiFmB1sLU968vHAMoyKlmYUBiDXgSQi+8SVDtsn/E14Q9kRutCSxGrTTOCUcBsr4=', '\xff9e45aa31b80107a026b7f27ae54b71eeb4e931c20b52baa30f79ab696d0beabde8cb3f09b93f7b', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (11, 1799101707183835, 1799101707183835, NULL, 3927622356072105748, 0, 'ebc79b70-04bb-847b-af29-16d0fea7ce07', true, false, 'ship', 'first', 'order:42', '\xff9e45aa31b80007a026a533a7d594a40c50958f8959670fc5b7ca3832abcd977934d12dcae023780a9f50dc01485788197d8ee700fadaf2d9b4c7eff6bbfe6907408e49233b', NULL, '\xff9e45aa31b80007a026e85a8c2b35c35f4af13049a7c1ba80164ba907730438bb7db6df9541f6e199342c6649e250d926ef2ec8b155b37ba044afcd55ac3e6089a95a29ea66342d088c36056992fc1ee5b57a2e278d35049fba1f7c50c64b151e', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (12, 1799101707184319, 1799101707184319, NULL, 3927622356072105748, 0, '2076bb09-3090-8b26-999b-d4440f12ad2e', true, false, 'ship', 'second', 'order:42', '\xff9e45aa31b80007a02613d525d91c9d04f5d8c538e4fa700a94722f8cfa0f7e2deb9a6f3f720af501a213e210b801ca638c556f5ef890c7fc78b2296d1fae0e3c6e7096404c', NULL, '\xff9e45aa31b80007a026671f28f655085bb01c9b5bfc64b3659f110f63d60a637e8a3ebe927fef12d9077f14a142e575a43eaa7488cb3b2507f5dbe595927e5e7d371974ba8fbee77282606eb1febe56c99cbb3c173ec1a7a9e27e172bc55b1c5b', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (13, 1799101707188017, 1799101707188017, NULL, NULL, NULL, '6faf5119-8b06-8c21-96d0-70b2cdfe967a', true, true, 'charge', 'paid', NULL, '\xff9e45aa31b80007a026411f37ba2376abbd3b5406e7c05adf5be60eba8ad87ed9a4ac70116f03eecf24a85f539e333d52e23c6092bd23ab48e222638950581f0665e6507b59', NULL, '\xff9e45aa31b80007a0269594c19bb74d00d9731f849d5c1a09d339886113a7115446303010b6979a', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (14, 1799101707190136, 1799101707190136, NULL, NULL, NULL, '895a90d6-b621-841c-a832-7c7c030bc645', true, true, 'charge', 'lost', NULL, '\xff9e45aa31b80007a0260df354aecda88eacfd4f30fe5b157017b4921d5904ceff85f77a8ac3446e180f576abddda75cfb646bd56d7e5c25f97a7300e3e08810b9de1db89e27', NULL, '\xff9e45aa31b80007a0264a5e308e3e4537e07b8e0d85cf05eab3064dacb22d7f0ac20b45fe1c1d90', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (15, 1799101707195135, 1799101707195135, NULL, NULL, NULL, 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', true, true, 'report/extract', 'r1:1', NULL, '\xff9e45aa31b80007a02687fb6c4d0d6fbf2b4a01a39e45762c3a832732d4c50c4198e35f5ac6c1ad75ccdaab9ff09c4937337c9c6280c440f6ef810dbf40a42bec39d011a8ca', NULL, '\xff9e45aa31b80007a0265b91ac35d23eaa3501773acb81408b1325ec1fde83ed662d85c829b4eca3', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (16, 1799101707197734, 1799101707197734, NULL, NULL, NULL, 'f558066e-50e0-8e08-8add-ca042207eb20', true, false, 'rows', '0', NULL, '\xff9e45aa31b80007a026a9145cfb3b845f66ce67fee24c2923a8f792bc2111bf04ca9b597875a218d9501788b8c496999962a6f0bf4d885be304b5257a936a229a8bbb2e992b', NULL, '\xff9e45aa31b80007a026349fac99fd7934246d728fb27291f8b8ea0ae71d0ef0c5e287bc14ca13ac', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (17, 1799101707197734, 1799101707197734, NULL, NULL, NULL, '233f1afe-3c76-86de-92e4-78a14e86f610', true, false, 'rows', '1', NULL, '\xff9e45aa31b80007a026f58046132a9d775d63da7092658cae13a0645dea929a4a0263e0381c1d3b03bd62b21da1dc07d2f01abbc6fb9f64a7eb4582a5ad78fdf76f692f80e5', NULL, '\xff9e45aa31b80007a026c830397be7d8869d7ceaea208ba918f990a03a60215619f8b748e08304f2', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (18, 1799101707197734, 1799101707197734, NULL, NULL, NULL, '4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d', true, false, 'rows', '2', NULL, '\xff9e45aa31b80007a02666bac7b71a1655d43414f564a9de9f64ca930c9f604a1c47f6ea66cff5bc40462c60c564c3e59fa99c55fd103a153931766ada65502e11a1d5fa6af9', NULL, '\xff9e45aa31b80007a02617700d4e603b43cfed89f300017d4ddcc6612165ec2f949648e9c15db95f', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (19, 1799101707197734, 1799101707197734, NULL, NULL, NULL, '2a77c55d-bb56-8759-96f1-cbfccc9098cc', true, false, 'rows', '3', NULL, '\xff9e45aa31b80007a0262aae02cf1ecf5a14d4d71b18c04af25519228b3ec98d2ebe557977b54a2590877bfdb8add8ba8c64fabfc98ded8c1e54fefbb804cfb235dae561ca09', NULL, '\xff9e45aa31b80007a02620b6dcdbfba96a5ea2055e93c0532da93f33da20143cb560b3afabd0b2bd', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (20, 1799101707197734, 1799101707197734, NULL, NULL, NULL, '6b68b378-ddc1-85f7-a828-8999d6073895', true, false, 'rows', '4', NULL, '\xff9e45aa31b80007a02653c03b2fcee426c271ca1a98d8915ad6f640c8efa4ed078a86b3d468b3b5594e99b706310b9d46ba581a4ac23b9497fb48cf36956a831f4a18670a5e', NULL, '\xff9e45aa31b80007a026445ef36cea2d889c77d8596fe3bf39c1d1a03caf30c99038483e7a2e1173', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (21, 1799101707197734, 1799101707197734, NULL, NULL, NULL, '2b9e1959-3c15-89e6-89a3-29aaf3560f15', true, false, 'rows', '5', NULL, '\xff9e45aa31b80007a0267fab9af1556020d2173093b4717e6ac9e8b43d9c9034a95a076636f9cf9f64fa657833c87c28967c7e804019de959c5b71cecadd4a9133a98ab2d49d', NULL, '\xff9e45aa31b80007a0263f860dc386ea09b6f3dd1dbdd9266652cb83b08d419e7175803c84490c94', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (22, 1799101707230195, 1799101707230195, NULL, NULL, NULL, 'eed3af53-8259-8a70-8b51-9338da1e3f58', true, false, 'hooks', 'free', 'a', '\xff9e45aa31b80007a026fccfdb76728e6e13a2785abddee09d55e6cc07e95e812c510c8afd02fd27a3f6e60317dc84fce728cfdd1ad82a8e2465b7d6b1e0ede6d62c596c1ef0', NULL, '\xff9e45aa31b80007a026c0745734c4c44ff2bb7b1fb9ffb886a2d521086a814f8f2cdc8767c56f485213938c7c93bca2bdf55152', 'acme', 'ann', NULL);
INSERT INTO outbox.effects VALUES (23, 1799101707231077, 1799101707231077, NULL, NULL, NULL, '02459c1c-3f32-8de4-a2a8-16a0e552da34', true, false, 'hooks', 'paused', NULL, '\xff9e45aa31b80007a026be9579a51470e334abcf6951ee4d096dca672c1be1df7e06d7d0e2432a1552041aa0e6ce1a5465a3e3f0a117bc9110caf07f133bdf002e9964dc42de', NULL, '\xff9e45aa31b80007a02699abe1f829a5bbc8645d632bff859ba0a9d8d3231e0d3f75c14a41055ed481cf1b41d04921d5fc748be8e5b7', 'globex', NULL, NULL);
INSERT INTO outbox.effects VALUES (24, 1799101707233639, 1799101707233639, NULL, NULL, NULL, 'c470470c-e34c-8748-8e85-a14f0d0b5c54', true, false, 'hooks', 'held', NULL, '\xff9e45aa31b80007a0263cae204e262120b4ea3c026d02ea0524dbd3610ba149387eb12848e0d282365517524220808626a13d213e4d48c72cbbb690b74a98d77e8153fc533d', NULL, '\xff9e45aa31b80007a0263c25a5bc9e1ee2e432056775bd15a9abffc4354579b50b7ba9dcd26abd7315c7402d9f7f304de6510554', 'acme', NULL, true);
INSERT INTO outbox.effects VALUES (25, 1799101707234664, 1799101707234664, NULL, NULL, NULL, '8adc56d4-c7be-8f0c-8812-16a4904fb937', false, false, 'hooks', '', NULL, '\xff9e45aa31b80007a0269175161e159ea9177d49a0aca14093201b932d05573211e98ad93e8f962b46378ff2c6a9a5eb27d88f7fd2c556edfedb8b63f3abbc1739cd05bfc3be', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (26, 1799101707259870, 1799101707259870, NULL, NULL, NULL, '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', true, true, 'edit/write', 'e1:1', NULL, '\xff9e45aa31b80007a0266b804f3ed51a46a7b6f9f8bda96c1701af85e9d3bd520d7a54238456fd73552af6383a09b227469a4946395923eb6e69e24486c3c2072b6d80d8f947', NULL, '\xff9e45aa31b80007a02629ca0809650ccac7ff6020ae63646d8fa7dc14b80e2d1512bdf02bf85b1b', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (27, 1799101707262634, 1799101707262634, NULL, NULL, NULL, 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', true, true, 'edit/rest', 'e1:2', NULL, '\xff9e45aa31b80007a0264df3cc11b1ab9a624af0158a6fbd4f7fb96655f6840c2fb4c294c5d9920748f85a67a46c5642849b772d8b31ae17d1cbbec9ab61ef9b28be0c9ec0a5', NULL, '\xff9e45aa31b80007a0264afeb12758f25b5afc131064d7834e129362c1c8bbd1b91694b48ca8a4bd', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (28, 1799101707266119, 1799101707266119, NULL, NULL, NULL, '0ef6cd42-3db6-8e43-90ba-95e09a390dde', true, true, 'edit/reply', 'e1:3', NULL, '\xff9e45aa31b80007a026e54ca442f0a8af631ccf257a4a95cca7c7fad5353c3b47daa6b84d6c50efcadb3aa1bbddc2bc8999cbceff74cbcb414ddabb0a6a5c408b365f71c080', NULL, '\xff9e45aa31b80007a026de1d865f366609fef4966704e117ea7ba7056857f0ed50f5df7136403418', NULL, NULL, NULL);
INSERT INTO outbox.encryption_keys VALUES ('9e45aa31b8', 1799101706902580, NULL, NULL);
INSERT INTO outbox.erasures VALUES (1, 1799101707243065, 1799101707255098, 1, 'operator', 'asked for', 'subject');
INSERT INTO outbox.events VALUES (1, 3, 1799101707005399, 1799101707002951, 6620470710598440909, 1, 'applied', 'running', 'succeeded', 'by-hand', '');
INSERT INTO outbox.events VALUES (2, 4, 1799101707033512, 1799101707030995, 3976072376895038731, 1, 'rejected', 'running', 'failed', 'by-hand', '9e45aa31b8:AAegJrcEVLZ8cEbPTf3yh1517HngAla2CKUlDVcyiFtQux+gAhOgCg==');
INSERT INTO outbox.events VALUES (3, 5, 1799101707061532, 1799101707058795, 2948014768110972222, 1, 'unknown', 'running', 'unknown', 'by-hand', '9e45aa31b8:AAegJpoPNTBnPVmqRfqzCIxbls2pBGnyXdbW/7xZqxR0c/Tj0bjjvQ==');
INSERT INTO outbox.events VALUES (4, 6, 1799101707095380, 1799101707091941, 4793139969234155891, 1, 'unknown', 'running', 'unknown', 'by-hand', '');
INSERT INTO outbox.events VALUES (5, 6, 1799101707103826, NULL, NULL, 1, 'abandoned', 'unknown', 'abandoned', 'operator', '9e45aa31b8:AAegJtRJknbckPkxMCu/1wHPiZXBuYephIAhTo8a9wKLZTbJqoREnpHW');
INSERT INTO outbox.events VALUES (6, 7, 1799101707114157, NULL, NULL, 0, 'cancelled', 'pending', 'cancelled', 'operator', '9e45aa31b8:AAegJlc688po35l9Iz3HXcRdWmnkCTt6j0KwhFGpYIJEwb1e4P2jzf2f');
INSERT INTO outbox.events VALUES (7, 9, 1799101707172730, 1799101707170754, 5788994604614467541, 1, 'unknown', 'running', 'pending', 'by-hand', '');
INSERT INTO outbox.events VALUES (8, 14, 1799101707190567, 1799101707190136, 7718650915418682476, 1, 'unknown', 'running', 'unknown', 'host:15071', '9e45aa31b8:AAegJlAbEcpJB1eI7JoMVisJ41dbI9uRxP+isLWh+eQXtz3ifj+BrJW50+21lCiAakdxADbVqt49vpBZmMBQgK3uqw==');
INSERT INTO outbox.events VALUES (9, 20, 1799101707245100, NULL, NULL, 0, 'confirmed', 'pending', 'succeeded', 'host:15071', '');
INSERT INTO outbox.events VALUES (10, 25, 1799101707249172, NULL, NULL, 0, 'erased', 'pending', 'cancelled', 'operator', '9e45aa31b8:AAegJnFuD62tcZ1xmIk5I8spGBTbDoakkQxQs14+wg3MLyBpKMKohQM=');
INSERT INTO outbox.handler_runs VALUES (1, 16, 1799101707223891, 1799101707223891, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (2, 17, 1799101707223891, 1799101707223891, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (3, 18, 1799101707223891, 1799101707223891, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (4, 20, 1799101707245100, 1799101707245100, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handlers VALUES (0, 'rows', 'succeeded');
INSERT INTO outbox.inbox VALUES (1799101707184626, 'billing', 'message-1');
INSERT INTO outbox.installation VALUES ('test', 0, '7727082991051688722/00000001/16384/16391');
INSERT INTO outbox.job_files VALUES (26, 7577840558980950878, 0, 'test', NULL, '\x02b694affdc0faf6245a691dcb50bd09549c91c0cc212433ce6ccca601ba4d20cdcf661141548c5ce9e9b6e3a563760febd468b2b25fa1ca025d95ce5e0bb03892c089d1af28f1fecd60665685dfbf1ad2743e640f0825c6a70bc0f59f889fe1133e735eac30a694ba4140302436061402f8e89b748e2900b9e69c3f0d7f451d49eaf72432687eb1ba5cba1417c848c7e55b42ae2843');
INSERT INTO outbox.job_waits VALUES (27, 1799101707264015, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, NULL);
INSERT INTO outbox.job_waits VALUES (28, 4611686018427387904, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, 'reply');
INSERT INTO outbox.jobs VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 1799101707257862, 600000000, false, 'edit', 'e1', NULL, NULL);
INSERT INTO outbox.lines VALUES (22, 22, 1799101707230195, 52, false, 'hooks acme', 'a');
INSERT INTO outbox.marks VALUES (0, 0, 1799101706862831, false, '', NULL);
INSERT INTO outbox.marks VALUES (7136949535382172044, 1799101707262634, 1799101722262634, false, 'host:15071:d0331782', NULL);
INSERT INTO outbox.marks VALUES (940251242334280187, 1799101707266119, 1799101722266119, false, 'host:15071:d0331782', NULL);
INSERT INTO outbox.pauses VALUES (1, 1799101707176194, true, 'refund', 'operator', 'outage');
INSERT INTO outbox.pauses VALUES (2, 1799101707232620, true, 'hooks globex', 'operator', 'unpaid');
INSERT INTO outbox.places VALUES ('c8b5424e-bb07-80e7-b2f2-e973392a7694', 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', 1, true, 'report/extract', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', 1, true, 'edit/write', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', 2, true, 'edit/rest', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '0ef6cd42-3db6-8e43-90ba-95e09a390dde', 3, true, 'edit/reply', NULL, false, NULL);
INSERT INTO outbox.prune_mark VALUES (0, 0, '');
INSERT INTO outbox.secrets VALUES ('digests', '9e45aa31b8:AAegJrg6E5+jmfH2EdU/zq48tS/pUa6Rk6Ye/+IqHcRvOYKl612TEJG0VuWpiYQverjYd3x6JpeBxKbBuBuz7DXERrXagLVTQG6lGuSGP1n6+JfmFIo8IiSLqiO8u7p5');
INSERT INTO outbox.signals VALUES (2, 1799101707256582, NULL, '67a1c075-3ebf-4ad0-8113-978107032471', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '9e45aa31b8:AAegJjJvQEby1VM/0/+fJzJvq4k6BbgusGVRGm2+GMtqQCTYJABdVw==');
INSERT INTO outbox.signals VALUES (1, 1799101707256020, 28, 'ab059d14-29f1-44c0-b19c-3e7ebf475c9c', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '9e45aa31b8:AAegJkzS1X60UuLCHwtVVTkEweKeTMlD2O5Q/3rQ2zdxKldRJ/0=');
INSERT INTO outbox.standings VALUES (1, 1799101706940648, 7804867566950908477, NULL, NULL, NULL, 'ship', 'succeeded', NULL, NULL, NULL);
INSERT INTO outbox.standings VALUES (2, 1799101706979808, 616676856920432568, 1799101706976050, NULL, NULL, 'ship', 'succeeded', 'by-hand', NULL, NULL);
INSERT INTO outbox.standings VALUES (3, 1799101707005399, NULL, NULL, NULL, NULL, 'ship', 'succeeded', NULL, '{"state":"succeeded","attempts":1,"applied_by":6620470710598440909}', '9e45aa31b8:AAegJnks62UVCNfEMF2Jr24cG5QqKKs0km2OIGdZhtKs0QgCYyIUg68=');
INSERT INTO outbox.standings VALUES (4, 1799101707033512, NULL, NULL, NULL, NULL, 'ship', 'failed', NULL, '{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799101707.030995,"retrying_since":1799101707.030995,"error":"\u00029e45aa31b803987112:AAegJnwEF2n/ddY5fC7t+rFCn8jrlqkM4yIHj2TE1fRKAPnjR0/MlA=="}', NULL);
INSERT INTO outbox.standings VALUES (5, 1799101707061532, NULL, NULL, NULL, 1799101707061532, 'ship', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799101707.0616126,"doubts":[{"claim":null,"began":1799101707.058795,"ended":1799101707.061532,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799101707.058795,"retrying_since":1799101707.058795,"error":"\u00029e45aa31b84db0464c:AAegJky+Yv0rdBY6zTe+S5Y/selYZq+KO15OKgmH6WWALeWeW2gQsQ=="}', NULL);
INSERT INTO outbox.standings VALUES (6, 1799101707103826, NULL, NULL, NULL, NULL, 'ship', 'abandoned', NULL, '{"state":"abandoned","attempts":1,"due_at":1799101707.0954742,"doubts":[{"claim":null,"began":1799101707.091941,"ended":1799101707.09538,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799101707.091941,"retrying_since":1799101707.091941}', NULL);
INSERT INTO outbox.standings VALUES (7, 1799101707114157, NULL, NULL, NULL, NULL, 'ship', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (9, 1799101707172730, NULL, NULL, 1799101707172825, 1799101737172730, 'refund', 'pending', NULL, '{"attempts":1,"due_at":1799101707.1728253,"doubts":[{"claim":null,"began":1799101707.170754,"ended":1799101707.17273,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799101707.170754,"retrying_since":1799101707.170754}', NULL);
INSERT INTO outbox.standings VALUES (13, 1799101707188864, 7684121711146361724, 1799101707188017, NULL, NULL, 'charge', 'succeeded', 'host:15071', NULL, '9e45aa31b8:AAegJkmUVTt8e5mJnvgg3niazCN/6kdWxrfzbxXtqffo6T7TTKbQqwD+7jRRJe+wHA==');
INSERT INTO outbox.standings VALUES (14, 1799101707190567, NULL, NULL, NULL, 1799101707190567, 'charge', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799101707.190567,"doubts":[{"claim":null,"began":1799101707.190136,"ended":1799101707.190567,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799101707.190136,"retrying_since":1799101707.190136,"error":"\u00029e45aa31b808904bf5:AAegJj92B7DFRpJpIbbgdWsNVCd4GMoA2ckbA88yHOzlRWGppRJ0ADIvf7ZHCShqeBQicoGi37bHB9ts84dYvNj23A=="}', NULL);
INSERT INTO outbox.standings VALUES (15, 1799101707195837, 2241214091940036196, 1799101707195135, NULL, NULL, 'report/extract', 'succeeded', 'host:15071', NULL, '9e45aa31b8:AAegJrUKzDCS2YcNKJjztHGgVFPaQD3hYwTsT84Iv81VMMp669Y=');
INSERT INTO outbox.standings VALUES (24, 1799101707233639, NULL, NULL, NULL, NULL, 'hooks', 'pending', NULL, '{"approval":"awaited"}', NULL);
INSERT INTO outbox.standings VALUES (20, 1799101707245100, NULL, NULL, NULL, NULL, 'rows', 'succeeded', NULL, '{"state":"succeeded"}', '9e45aa31b8:AAegJjRBe8pudaQnyTPshNwNk7hjXLk/L/1oN28Kwl51bb9gtIPRjXVeAA==');
INSERT INTO outbox.standings VALUES (25, 1799101707249172, NULL, NULL, NULL, NULL, 'hooks', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (26, 1799101707260995, 3022593081731966313, 1799101707259870, NULL, NULL, 'edit/write', 'succeeded', 'host:15071', NULL, '9e45aa31b8:AAegJgh8ias16ANsYoTdMfUEk4lqZR2ox9+QqwNsLBqVf9eHDqUq9HHBqaBbMIMkdL26tk5vHDAiDWDQ9bduH69+BBwtQHqGpIZl7kUY9leJ6T51xg1ehbWW/v8afMAtQ3Bj8+sgZnfPsqJkHDLUXrd79SZo/2YkZgCReUIp7se02A4reYZZQlWr7ZlNuTuk9T2eNOzRvq01c2oJqQk0hl62e2mGkFNf+yK/FORJaQuygXeVtkkn1NpxDcMqaFHwMuKat670tHZnbzrzTjeymp64RyuRgYTqvVcjDFMZofMO36aJ8XfLDApnXBspibKurDQYpFm+/IQjnhzLhvMMM7Otiu4KmOqG4rqa2nlbmm/QjFfoUDdQ/Ule');
INSERT INTO outbox.standings VALUES (27, 1799101707264983, 7136949535382172044, 1799101707262634, NULL, NULL, 'edit/rest', 'succeeded', 'host:15071', NULL, NULL);
INSERT INTO outbox.standings VALUES (28, 1799101707267900, 940251242334280187, 1799101707266119, NULL, NULL, 'edit/reply', 'succeeded', 'host:15071', NULL, '9e45aa31b8:AAegJo9TRzpEkR7d/ZRptrpr3nFcyvT1CsfJEDLD7bCHstnLD1sBpP9l');
INSERT INTO outbox.successes VALUES (16, 18, 1799101707223885, 5006039683277387787, 1799101707219411, 3, 'rows', 'by-hand', NULL, '9e45aa31b8:AAegJgD0jPPlPrPMdVV5C14HXW5+JC15BnTw9CNsBNgMZh5Re4Bv9e45aa31b8:AAegJvRBbX6DCjF/rCc8GGgeCkddLCyGaIF3DVDKFCPeG792VnPL9e45aa31b8:AAegJn7X90UV31JF/0MoINSfXgUmlMo4IxiT6C4wIieflmRDcqYS', NULL);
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
INSERT INTO outbox.tallies VALUES (14, 3, false, 'rows', 'succeeded');
INSERT INTO outbox.tallies VALUES (15, 1, false, 'hooks', 'pending');
INSERT INTO outbox.tallies VALUES (16, 1, false, 'rows', 'succeeded');
INSERT INTO outbox.tallies VALUES (17, 1, false, 'hooks', 'cancelled');
INSERT INTO outbox.tallies VALUES (19, 1, true, 'edit/write', 'succeeded');
INSERT INTO outbox.tallies VALUES (20, 1, false, 'edit/rest', 'succeeded');
INSERT INTO outbox.tallies VALUES (21, 1, false, 'edit/reply', 'succeeded');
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
SELECT pg_catalog.setval('outbox.tallies_n_seq', 21, true);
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
