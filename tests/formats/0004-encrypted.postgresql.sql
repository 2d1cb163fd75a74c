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
CREATE FUNCTION outbox._database_oid() RETURNS oid
    LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN
        RETURN (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database());
    END $$;
CREATE FUNCTION outbox._failed_as(effect bigint) RETURNS text
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    AS $$ BEGIN
        RETURN CASE WHEN (SELECT by_caller FROM "outbox".effects WHERE seq = effect)
            THEN 'rejected call' ELSE 'failed' END;
    END $$;
CREATE FUNCTION outbox._has_wal_files() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN
        RETURN to_regproc('aurora_version') IS NULL;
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
CREATE FUNCTION outbox._system_identifier() RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN
        RETURN (pg_catalog.pg_control_system()).system_identifier;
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
    progressed_at bigint,
    ended_at bigint,
    effects bigint DEFAULT 0 NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    filters text NOT NULL,
    scope text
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
CREATE TABLE outbox.retentions (
    destination text NOT NULL COLLATE pg_catalog."C",
    age bigint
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
INSERT INTO outbox.arrivals VALUES (1799170583797355, 22, 'hooks', 'acme');
INSERT INTO outbox.arrivals VALUES (1799170583799554, 23, 'hooks', 'globex');
INSERT INTO outbox.arrivals VALUES (1799170583804225, 0, 'hooks', 'globex');
INSERT INTO outbox.backlog VALUES (1799170583692660, 9, 56, false, true, 'refund', NULL, 0);
INSERT INTO outbox.backlog VALUES (7226582400000000, 10, 40, false, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 11, 97, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 12, 97, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170583797355, 22, 52, true, false, 'hooks acme', 'a', 0);
INSERT INTO outbox.backlog VALUES (1799170583799554, 23, 54, false, false, 'hooks globex', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170583755405, 19, 40, false, false, 'rows', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170583755405, 21, 40, false, false, 'rows', NULL, 0);
INSERT INTO outbox.claims VALUES (7835865282695550890, 1799170583650598, 1799170583650598, false, 'ship', 'by-hand', '{"target":"here","timeout":0.001}', '[8]', NULL, 4);
INSERT INTO outbox.cursor_changes VALUES (1, 0, 0, 1799170583709136, '{"kind":"created","by":"host:9671","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
INSERT INTO outbox.cursor_runs VALUES (852346491403956416, 1, 1, 0, 1799170583716921, 1799170613716925, NULL, 1799170583725625, 'finished', 'host:9671');
INSERT INTO outbox.cursor_steps VALUES (1, 0, 1799170583708597, NULL, NULL, '0');
INSERT INTO outbox.cursor_steps VALUES (1, 1, 1799170583724145, 852346491403956416, 762, '42');
INSERT INTO outbox.cursors VALUES (1, 1, 852346491403956416, NULL, NULL, NULL, 'sync', '', 'crm/contacts', 'id/1');
INSERT INTO outbox.destinations VALUES ('refund', 0, 0, true, false, NULL);
INSERT INTO outbox.destinations VALUES ('hooks globex', 0, 0, true, false, NULL);
INSERT INTO outbox.effects VALUES (1, 1799170583333809, 1799170583333809, NULL, NULL, NULL, '761888dc-8d62-8924-8536-e15b98f43d98', false, false, 'ship', '', NULL, '\xff9e45aa31b80007a039330916bd52943d42fad76a50d0deff853520d17fe7d86514c1c1737a857155c51909601eb5617d3c286106631854c1a44bb6a40bc7220c9176547f2d', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (2, 1799170583399892, 1799170583399892, NULL, NULL, NULL, '416f9196-4e82-886c-8e29-2c76454bd484', true, false, 'ship', 'succeeded', NULL, '\xff9e45aa31b80007a039dea8719fae52b9463ad2f40c174d073d0ff0c990d5c5668a233b893c85895797363ea2e7b69bfd2ce3a3a7c22b0593d750d38998ed402ea4c81e18ba', NULL, '\xff9e45aa31b80007a0398e8221263ccdee6dca2d4b43751333e3f5592b6fbd83ab0b54a6c5f3b81e5a46d38928f8d2f071d2fc9e24d7c0cb29', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (3, 1799170583431330, 1799170583431330, NULL, NULL, NULL, '78b55137-f6f3-8b98-a1de-1871468ab823', true, false, 'ship', 'with result', NULL, '\xff9e45aa31b80007a039b5f226a4d3ba598fdfc66e8aee085d37aa391f9832227c9f5cfd19a978cc8c28bf085708196695ab11391e4666a79c1cf1eb1e3d5204655ff0e4293b', NULL, '\xff9e45aa31b80007a039e0cc870b341b4e19825b1f099d609a2cbe9a37315664fbc33396ead5381973901b8ce5f25d5d4f75b7a1599ae84104189c', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (4, 1799170583466720, 1799170583466720, NULL, NULL, NULL, '5896a692-c84f-897c-ae3c-a370bffa3794', true, false, 'ship', 'failed', NULL, '\xff9e45aa31b80007a0399c899c9d9e88b52ace151967bb03216459118c99b9e021d590cf7ccf4479e7a8d680bad2331e517bd1a6f1404bf7fdd02edacdaf2f5676f55c0c87bc', NULL, '\xff9e45aa31b80007a039575825c0576b06271bf8f41b8d02b59b5647b7461beb2006c237f4eae6036ff5193791cf24b1ff6bd9cd7d25', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (5, 1799170583502803, 1799170583502803, NULL, NULL, NULL, '9b9ebb1d-3a4b-814e-b5eb-96862f69aa07', true, false, 'ship', 'unknown', NULL, '\xff9e45aa31b80007a039d140111580cc2747953f2d30e85e5fda671bc6c65e68cece8148c55f2d8232542138879952df1fa814f9980e809ca1f52fc8d73a2ea54341aa90c10f', NULL, '\xff9e45aa31b80007a039835f4ce2130b6fb88ff43a7c3a086661428b4e40e1aa5eba4cabb048513ee01f5d2dcffb26540a62c3fe6f41ee', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (6, 1799170583537778, 1799170583537778, NULL, NULL, NULL, '48181dbe-2599-8b7e-9cd9-8ed2ca1934d9', true, false, 'ship', 'abandoned', NULL, '\xff9e45aa31b80007a0393e14babdee5237f232794fa8f5075562ec5b0fbc6efc82eb48f89758152878aff1d397e9d698f94b9b3ffb4012c20a414ccf51b3de628474c1ca61ee', NULL, '\xff9e45aa31b80007a03994b1711a78ce77045eee10c51c092ce1605e7d7f8f5397052393aad4a0229fd07cb19e79227ee29e156bbde4484a71', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (7, 1799170583598989, 1799170583598989, NULL, NULL, NULL, 'dee9fe20-d106-8cd5-aa73-3e2b501e02b5', true, false, 'ship', 'cancelled', NULL, '\xff9e45aa31b80007a03989fc9c08c567a7013773a130766bc2f69fb1b2388a4ae360b6e5c17570921faac69c8ea02e696f31aae0c71d9b6c22f13529039c6a080b7166cfd2d8', NULL, '\xff9e45aa31b80007a0396d9039fc90a9d5558b1d3100d971d789daa01631a4d5cdde50dc1a3088d0359eb95656a51f81882aad56f38ed92427', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (8, 1799170583626155, 1799170583626155, NULL, NULL, NULL, '5ca4fbe1-848f-89f8-acf7-9673e10a09c8', true, false, 'ship', 'claimed', NULL, '\xff9e45aa31b80007a0398fe0023fe427855eeb45a5d2c2e31bbd21ffa36ea35f9c62551d7409b36f1b440f55b6b4addfa0e15bc533bb122922ee0fb44f39337575b02b7c1933', NULL, '\xff9e45aa31b80007a039d0fc22d9bd401672a44ec196ad3043d9f00e0bb00839af140939f4b3d454a34caf16fb7c4d727cd823f98a756f', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (9, 1799170583663591, 1799170583663591, NULL, NULL, NULL, '24ffb583-c490-8941-8149-2f8fdfe45a52', true, false, 'refund', 'in doubt', NULL, '\xff9e45aa31b80007a039b29b7c709d41b75945a9a819e54da0fb7b5bf4c5b8134a11581bcc6c3e034260d4096417dafb971cf67746e06e9d11dd4ab8ddd1019fbc6f7b6cb1da', NULL, '\xff9e45aa31b80007a03940334f50ee2a4c70f4884338d3fa77f7bcc110be0af34a47ed8d7e438e7e4b020c3973e4225abca20b2fe1e74997', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (10, 1799170583703949, 7226582400000000, NULL, NULL, NULL, '6bfac5e3-59da-8633-a730-0439c9275da5', true, false, 'ship', 'scheduled', NULL, '\xff9e45aa31b80007a0390e9ad1324e75fb076ddaf180b781a6296b8af8c599b465e8e69858e13d8e9c64c5568b317b9aba31359ccc40913b10629ba05a5ee5952f6f81198d2d', '9e45aa31b8:AAegOWixJtgJDFt7ymd+b503Yfw0KSEsEiQadcwcjVD10MgrNsVXT3r9QEam4I0feNSox9mbzF9KMvoEdv/u1vfIF1b8JMDPy7XWbVk=', '\xff9e45aa31b80107a0396e56371116648fe56d637b39a4be10921578d77d1cba39b5cf00fdbc2ba7', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (11, 1799170583719751, 1799170583719751, NULL, 852346491403956416, 0, 'ebc79b70-04bb-847b-af29-16d0fea7ce07', true, false, 'ship', 'first', 'order:42', '\xff9e45aa31b80007a03959266265c1d1b0e47775495aefcb1e06adda16fb157d321a1ff4f644ef36fb281e0554119827330824e044f6a21443656778e9fa8baf3e135eb6de34', NULL, '\xff9e45aa31b80007a03980f2b03aee6cbab14b14796f1f24fa9851d0e68a735e4a563a19acb426e42f10611d4d34848ead295261eba570190652e41541818fdc8e5fe00e0bc1dc2e47e93cc99af01f93678e9488600ac838032320d1e6ef0050fd', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (12, 1799170583721095, 1799170583721095, NULL, 852346491403956416, 0, '2076bb09-3090-8b26-999b-d4440f12ad2e', true, false, 'ship', 'second', 'order:42', '\xff9e45aa31b80007a039fd594308e5d8d6c6fddb7a3bb82eb3f8787169c3b240ddcf2078acb639e91e00befd5700c3dca4be5421ac1a13900cc43a8aec4202edb507c68b364f', NULL, '\xff9e45aa31b80007a039e4550b4b33f18807f6f1d6d35ebb5b0e38088d66f0c7b2c384440c8052e879d24d55df868ac83117465d14b5aa3d0caf614c0b74de545b2af24f19e0f45948661845abae51649e2fdd61a0b64396628d1e37225db8a7f1', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (13, 1799170583730045, 1799170583730045, NULL, NULL, NULL, '6faf5119-8b06-8c21-96d0-70b2cdfe967a', true, true, 'charge', 'paid', NULL, '\xff9e45aa31b80007a039215a9bd989477f7d9021113c0cba5cfc05728a43e2b168a0f3c2fc4b2dd11ed513d1af4b876430e1d5c3161db09bf4941d69929668270c8bfdd3c408', NULL, '\xff9e45aa31b80007a039c1bf610bb4f202c8848bed611cef8d0d1849f90f9ab20c943983ba548d39', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (14, 1799170583736058, 1799170583736058, NULL, NULL, NULL, '895a90d6-b621-841c-a832-7c7c030bc645', true, true, 'charge', 'lost', NULL, '\xff9e45aa31b80007a039906c93ecb2dae6e88f1e3c89da3674921ab4e78e010ef563bbdf02c1dd6ea9deaa764cf78b5956c145e8e5807d60d6555fb154d9f9d73b572f56a216', NULL, '\xff9e45aa31b80007a03943c90c2dc6ba4466022522129c427972a35fdc3fa2c1c06a64e5f7ace693', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (15, 1799170583749033, 1799170583749033, NULL, NULL, NULL, 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', true, true, 'report/extract', 'r1:1', NULL, '\xff9e45aa31b80007a0397f4b225f2552c98a164c4d5bc58d69c63cb68589a5c322ce38bf1f07dc453e512b74b44757954cf6a313c383fbbe1067245d429daa169de00897a45a', NULL, '\xff9e45aa31b80007a039b80001a3e9aa3282e8ce986b68aac90f7e4fcfe604feffb8a78f203a1094', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (16, 1799170583755405, 1799170583755405, NULL, NULL, NULL, 'f558066e-50e0-8e08-8add-ca042207eb20', true, false, 'rows', '0', NULL, '\xff9e45aa31b80007a039ba23e158b6fe8af07450f2f9ae8f0bade0e7b0a3e3682cfc0687607f8e8559d49b874f37cb57a3f2e43bbb9926162371c4228e66fd7f7599588f47ed', NULL, '\xff9e45aa31b80007a03996a8a548485840f55b489dacb8e1f04eb6c40647a50e7d35701e9f85e49c', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (17, 1799170583755405, 1799170583755405, NULL, NULL, NULL, '233f1afe-3c76-86de-92e4-78a14e86f610', true, false, 'rows', '1', NULL, '\xff9e45aa31b80007a039281ba6ee5352b2771cc7a100a3648317f1f4b50f44927bc3df9f43bb2a277c32585d31ada03b615cfcf8b6659b1bb57d2acc8355c3fd6d112e587be6', NULL, '\xff9e45aa31b80007a03997501f854bdd34c87e304e371842fd4c2b8a3f73ea8718b332864f853ef6', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (18, 1799170583755405, 1799170583755405, NULL, NULL, NULL, '4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d', true, false, 'rows', '2', NULL, '\xff9e45aa31b80007a039d194c86b7c034ed1ad6c5a784795be2812fe7bd1fc9549ccc1de29f5a66cdb2b3a8b863124cd87c06776eeff6d9863e3ec6cd603628195a490eb38fa', NULL, '\xff9e45aa31b80007a0396fe34ca7434f4be7ddaf2d4c04fd375da8de92770c5d2d9fca5af0d7e0d7', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (19, 1799170583755405, 1799170583755405, NULL, NULL, NULL, '2a77c55d-bb56-8759-96f1-cbfccc9098cc', true, false, 'rows', '3', NULL, '\xff9e45aa31b80007a0394546c43495ffa2a8ecb26e0ac9369650b5b51b0ef5d40ac113152c64e918b0dbddb1635d96adeb99a8e7f8a5a187c7727a5e88d0bc1343f7b573b6b2', NULL, '\xff9e45aa31b80007a03951dd7f821d4dde1aad0e2e98f92ccb307ddbb1560af763594a89ff193ed1', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (20, 1799170583755405, 1799170583755405, NULL, NULL, NULL, '6b68b378-ddc1-85f7-a828-8999d6073895', true, false, 'rows', '4', NULL, '\xff9e45aa31b80007a03916cd5e1705cd79b4f94874e8b5a1f06ddf57f9253b38dd3857e2e49cbf7edbc3e6460f9edc53d8ad57747deba5357d5575304e796be28d20a276b95c', NULL, '\xff9e45aa31b80007a039a9db3e8cc6ee8c48ca84197e8dd35991986a2efe4445038013dd326e5701', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (21, 1799170583755405, 1799170583755405, NULL, NULL, NULL, '2b9e1959-3c15-89e6-89a3-29aaf3560f15', true, false, 'rows', '5', NULL, '\xff9e45aa31b80007a039e70be5927896784c9779ee55276a1f13f2445154d9d579ec2cd29a2e85c06ff0e0c795fd3652813d4211efb217a64b45f4f99d09dca1d0a145f1d6a3', NULL, '\xff9e45aa31b80007a039ce50263473ab4e5cb517e9ebdb33a8388d821105e8b8934e5c31ee88b537', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (22, 1799170583797355, 1799170583797355, NULL, NULL, NULL, 'eed3af53-8259-8a70-8b51-9338da1e3f58', true, false, 'hooks', 'free', 'a', '\xff9e45aa31b80007a0399f25e428e7a00a604d1be4fc11788c7e7682d6909693602a4f2ec355bcd6612ee1093748c2c2531a07011eb5c9278eb659440b09d380898cf2629449', NULL, '\xff9e45aa31b80007a039090a02f845edb8499cc29efc5de94a1b51b368b7626bdeaf56acbb5c03858d606daa48a2ef377c45f328', 'acme', 'ann', NULL);
INSERT INTO outbox.effects VALUES (23, 1799170583799554, 1799170583799554, NULL, NULL, NULL, '02459c1c-3f32-8de4-a2a8-16a0e552da34', true, false, 'hooks', 'paused', NULL, '\xff9e45aa31b80007a039413dcea79a749a06c5e95cad55a5c79295475198029fc691277b941d5399a17f076c51b5680aa9f8335fdbb54e1f8960317852761f861281842dbb4c', NULL, '\xff9e45aa31b80007a039f49cd8fd1b49baa699723cfc257539523dd74dd2a2619238b06614ca4006afad78e58d161a7f12f35cd98bed', 'globex', NULL, NULL);
INSERT INTO outbox.effects VALUES (24, 1799170583807283, 1799170583807283, NULL, NULL, NULL, 'c470470c-e34c-8748-8e85-a14f0d0b5c54', true, false, 'hooks', 'held', NULL, '\xff9e45aa31b80007a03945995a9ab24600b1dc05b761b1516ea2d45e4419d90c0d1587b0d931a7b6968e98987a42d0647895d4c9ee923195812885c98adcd17aa01debef59ed', NULL, '\xff9e45aa31b80007a0398897291ecdb823ebf21fb414a4885f9d9b5c2137d283b2eee9644aafad81fb4cbaad1d3930ad515e7c02', 'acme', NULL, true);
INSERT INTO outbox.effects VALUES (25, 1799170583810337, 1799170583810337, NULL, NULL, NULL, '8adc56d4-c7be-8f0c-8812-16a4904fb937', false, false, 'hooks', '', NULL, '\xff9e45aa31b80007a039f922219c663d5ae2cbbb0dfe693b0ce2cc688d7dac88b8e915d8efaddef3fc0f7ba19e8ee6e8012fb4eb756c9bf9e2d1a5c2a845c085adef327bf9d1', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (26, 1799170583854119, 1799170583854119, NULL, NULL, NULL, '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', true, true, 'edit/write', 'e1:1', NULL, '\xff9e45aa31b80007a0391ad3945c44626e5633dc04b182cc2177381cec54e51bc113802811a677e21b2119c6be2f23a7677e005b84e842cbccbc5e971ea0dab133ba077af423', NULL, '\xff9e45aa31b80007a0392806d42b462b768b15cac8045f065fd617b451eed75fb529b8b43099636c', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (27, 1799170583859977, 1799170583859977, NULL, NULL, NULL, 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', true, true, 'edit/rest', 'e1:2', NULL, '\xff9e45aa31b80007a03939fb65a7d5aff1a47572a55e028959e3342a04ba995413ee264fe89658059b98460bddf4fe7822ce1b939914cdb235a1d21bd80688d98abb6c0b55ee', NULL, '\xff9e45aa31b80007a039b8b679318f6a64a08489a0749f93274b3a5d5451a647bf463cde5aa59264', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (28, 1799170583867045, 1799170583867045, NULL, NULL, NULL, '0ef6cd42-3db6-8e43-90ba-95e09a390dde', true, true, 'edit/reply', 'e1:3', NULL, '\xff9e45aa31b80007a0390dfeb5c3e4386093ec52f7cca22a6e8b339e74ffef29eac646e03b24d170802331c3552ae9d76c8d2fe6f1c3541740382b26457209a232c4f6fbd6ff', NULL, '\xff9e45aa31b80007a03920c3ea09645d69d4ead84b90a40f187c7db2b7a80f5f5dde45b21e165f49', NULL, NULL, NULL);
INSERT INTO outbox.encryption_keys VALUES ('9e45aa31b8', 1799170583313646, NULL, NULL);
INSERT INTO outbox.erasures VALUES (1, 1799170583812107, 1799170583812109, 1799170583842910, 1, 'operator', 'asked for', 'subject', NULL);
INSERT INTO outbox.events VALUES (1, 3, 1799170583460413, 1799170583455276, 3060099583366684647, 1, 'applied', 'running', 'succeeded', 'by-hand', '');
INSERT INTO outbox.events VALUES (2, 4, 1799170583496978, 1799170583491477, 8941060744124827653, 1, 'rejected', 'running', 'failed', 'by-hand', '9e45aa31b8:AAegOex+2bW7/LVOu3BjtYAMhRohrqiwJedF+3bGR6iymucdoxmLHA==');
INSERT INTO outbox.events VALUES (3, 5, 1799170583532387, 1799170583527566, 3581800361818116062, 1, 'unknown', 'running', 'unknown', 'by-hand', '9e45aa31b8:AAegORy0F5ZPRaPemUpzKBnP0ympWAAR7d5Cbrd6jRDRZRWpjEum7A==');
INSERT INTO outbox.events VALUES (4, 6, 1799170583567601, 1799170583562785, 3707035552727065795, 1, 'unknown', 'running', 'unknown', 'by-hand', '');
INSERT INTO outbox.events VALUES (5, 6, 1799170583583399, NULL, NULL, 1, 'abandoned', 'unknown', 'abandoned', 'operator', '9e45aa31b8:AAegOQEf55VuA6zQAINfPZMY0hlf3raoxYgCq9t/IuipMYFEFAZmfJWj');
INSERT INTO outbox.events VALUES (6, 7, 1799170583610135, NULL, NULL, 0, 'cancelled', 'pending', 'cancelled', 'operator', '9e45aa31b8:AAegOfR8y9HTt+m4ouOZ9DjaGlnXU6gkaBt7uqQET/vFDfyn1NeXGHOn');
INSERT INTO outbox.events VALUES (7, 9, 1799170583692567, 1799170583688301, 3438057682020927923, 1, 'unknown', 'running', 'pending', 'by-hand', '');
INSERT INTO outbox.events VALUES (8, 14, 1799170583737438, 1799170583736058, 188267325274929272, 1, 'unknown', 'running', 'unknown', 'host:9671', '9e45aa31b8:AAegOfu8R/kNZ7eCNT6w+B1miwPePkw6WUFGxYZOEucB4+BNeYkd5VSte0MVsWdVJBRcaaLUdcqgw+FL1FM/LMScaw==');
INSERT INTO outbox.events VALUES (9, 20, 1799170583815647, NULL, NULL, 0, 'confirmed', 'pending', 'succeeded', 'host:9671', '');
INSERT INTO outbox.events VALUES (10, 25, 1799170583826501, NULL, NULL, 0, 'erased', 'pending', 'cancelled', 'operator', '9e45aa31b8:AAegOXhZHU8NJULobT6jSdsQ2jttRMg6ifBlx3pR4J05ZmMPTfv9PwE=');
INSERT INTO outbox.handler_runs VALUES (1, 16, 1799170583783557, 1799170583783558, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (2, 17, 1799170583783557, 1799170583783558, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (3, 18, 1799170583783557, 1799170583783558, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (4, 20, 1799170583815647, 1799170583815647, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handlers VALUES (0, 'rows', 'succeeded');
INSERT INTO outbox.inbox VALUES (1799170583721989, 'billing', 'message-1');
INSERT INTO outbox.installation VALUES ('test', 0, '7727378811493311991/00000001/16384/16391');
INSERT INTO outbox.job_files VALUES (26, 9022918228721274970, 0, 'test', NULL, '\x5309a26b0b967386e8e431faf5b0a01d67f8dfcc1584459e6fca9b65f963ebd59ba9ffabe2354df21ae5f5c8cf9a9da3b23fade696bbd343773757ba3b6524bbe519022c340044455401357a9d9416e362ccdcaaa1e23f8a4b1903ccc46cadbb978b871e842e76c0219bb9c6fa938a3acb9732b90fe1e6db96d1259f7606420ef972659ce0c3eb5f9fa623e575c0f151dab3f3e398dc');
INSERT INTO outbox.job_waits VALUES (27, 1799170583862098, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, NULL);
INSERT INTO outbox.job_waits VALUES (28, 4611686018427387904, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, 'reply');
INSERT INTO outbox.jobs VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 1799170583848833, 600000000, false, 'edit', 'e1', NULL, NULL);
INSERT INTO outbox.lines VALUES (22, 22, 1799170583797355, 52, false, 'hooks acme', 'a');
INSERT INTO outbox.marks VALUES (0, 0, 1799170583204400, false, '', NULL);
INSERT INTO outbox.marks VALUES (5322114183012459019, 1799170583859977, 1799170598859977, false, 'host:9671:6566602d', NULL);
INSERT INTO outbox.marks VALUES (6494525908711841129, 1799170583867045, 1799170598867045, false, 'host:9671:6566602d', NULL);
INSERT INTO outbox.pauses VALUES (1, 1799170583700648, true, 'refund', 'operator', 'outage');
INSERT INTO outbox.pauses VALUES (2, 1799170583804225, true, 'hooks globex', 'operator', 'unpaid');
INSERT INTO outbox.places VALUES ('c8b5424e-bb07-80e7-b2f2-e973392a7694', 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', 1, true, 'report/extract', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', 1, true, 'edit/write', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', 2, true, 'edit/rest', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '0ef6cd42-3db6-8e43-90ba-95e09a390dde', 3, true, 'edit/reply', NULL, false, NULL);
INSERT INTO outbox.prune_mark VALUES (0, 0, '');
INSERT INTO outbox.secrets VALUES ('digests', '9e45aa31b8:AAegOWxaH10ipmEc9iw+4Goo7fbFB1q418YHHf8WrBKV/lY3ZiJNNYevaTCkDD6xHGAum+YLyeyrlA1dXkUOJSagn7VWia1LnSLLOcUhPZ1vKbbqU3Sr4ub9buxbdo9K');
INSERT INTO outbox.signals VALUES (2, 1799170583846738, NULL, 'c9ca9780-46dd-4222-9423-9b335117c701', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '9e45aa31b8:AAegOaUXwPpVdiZjMAFL49jMKaolg/j1FhQAD5g6nHWI5JxscehheQ==');
INSERT INTO outbox.signals VALUES (1, 1799170583845314, 28, 'f23fbeec-5361-47be-b4df-4bf03330f5c7', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '9e45aa31b8:AAegOeCxnwVcCLFae/z0nWUN48FTXhVNDhHDsvY3ULiyL9bz97g=');
INSERT INTO outbox.standings VALUES (1, 1799170583372228, 7292175464397678080, NULL, NULL, NULL, 'ship', 'succeeded', NULL, NULL, NULL);
INSERT INTO outbox.standings VALUES (2, 1799170583430139, 5153835173289883255, 1799170583424896, NULL, NULL, 'ship', 'succeeded', 'by-hand', NULL, NULL);
INSERT INTO outbox.standings VALUES (3, 1799170583460413, NULL, NULL, NULL, NULL, 'ship', 'succeeded', NULL, '{"state":"succeeded","attempts":1,"applied_by":3060099583366684647}', '9e45aa31b8:AAegOdWPpDHQkcI48277/dMckcI65lpKJbYG7+IFGAIpKtJMXfzWl5c=');
INSERT INTO outbox.standings VALUES (4, 1799170583496978, NULL, NULL, NULL, NULL, 'ship', 'failed', NULL, '{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799170583.491477,"retrying_since":1799170583.491477,"error":"\u00029e45aa31b803987112:AAegOYl6mEMr3yVVDjxeHuK1thxKWBQq46MENaWluxdy/9uDoWFj2g=="}', NULL);
INSERT INTO outbox.standings VALUES (5, 1799170583532387, NULL, NULL, NULL, 1799170583532387, 'ship', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799170583.5324585,"doubts":[{"claim":null,"began":1799170583.527566,"ended":1799170583.532387,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799170583.527566,"retrying_since":1799170583.527566,"error":"\u00029e45aa31b84db0464c:AAegObZaK3xAmUzzhuVdxRIGnZioRtAEfHSHWfrqoiy911Rj4uSmEA=="}', NULL);
INSERT INTO outbox.standings VALUES (6, 1799170583583399, NULL, NULL, NULL, NULL, 'ship', 'abandoned', NULL, '{"state":"abandoned","attempts":1,"due_at":1799170583.567692,"doubts":[{"claim":null,"began":1799170583.562785,"ended":1799170583.567601,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799170583.562785,"retrying_since":1799170583.562785}', NULL);
INSERT INTO outbox.standings VALUES (7, 1799170583610135, NULL, NULL, NULL, NULL, 'ship', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (9, 1799170583692567, NULL, NULL, 1799170583692660, 1799170613692567, 'refund', 'pending', NULL, '{"attempts":1,"due_at":1799170583.6926599,"doubts":[{"claim":null,"began":1799170583.688301,"ended":1799170583.692567,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799170583.688301,"retrying_since":1799170583.688301}', NULL);
INSERT INTO outbox.standings VALUES (13, 1799170583732406, 7279869638670163691, 1799170583730045, NULL, NULL, 'charge', 'succeeded', 'host:9671', NULL, '9e45aa31b8:AAegOb+yb4mcqloTF88k9yDmxKQBl79SG4AU4kqx2qjNVezLKMbYmOOfjVMXHFf6sg==');
INSERT INTO outbox.standings VALUES (14, 1799170583737438, NULL, NULL, NULL, 1799170583737438, 'charge', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799170583.737438,"doubts":[{"claim":null,"began":1799170583.736058,"ended":1799170583.737438,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799170583.736058,"retrying_since":1799170583.736058,"error":"\u00029e45aa31b808904bf5:AAegOcI/NOnDVXiqiXJCab91J1N1KXfhRlAyuAgvuTgQzyr/6uA+1eINE6z/UfvdNIU3VZJswvyf4JL9k9fRJopyUw=="}', NULL);
INSERT INTO outbox.standings VALUES (15, 1799170583750361, 3234834678256886552, 1799170583749033, NULL, NULL, 'report/extract', 'succeeded', 'host:9671', NULL, '9e45aa31b8:AAegOeFYXIFxFzE8UT1pYuu6pZx8MGVqFkUgJLJHX6TLnzCEgm8=');
INSERT INTO outbox.standings VALUES (24, 1799170583807283, NULL, NULL, NULL, NULL, 'hooks', 'pending', NULL, '{"approval":"awaited"}', NULL);
INSERT INTO outbox.standings VALUES (20, 1799170583815647, NULL, NULL, NULL, NULL, 'rows', 'succeeded', NULL, '{"state":"succeeded"}', '9e45aa31b8:AAegOcncPgXbWGEPo1xacYIxyJar7OMJenlskMz1vI6GjZ1F3BPeXe9alQ==');
INSERT INTO outbox.standings VALUES (25, 1799170583826501, NULL, NULL, NULL, NULL, 'hooks', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (26, 1799170583857111, 4871494831393050246, 1799170583854119, NULL, NULL, 'edit/write', 'succeeded', 'host:9671', NULL, '9e45aa31b8:AAegOR+StTKwtEtmIUE8HKSchLhgiLADP0NkknP4o6cgKzYDl0dsJjrlZ7NtCAZFKaGtPg+GMfB+rU/vtcXb2izCfQYgFZm0ajMI5V6iRbPR/1avVLdabSRHZovPYot3IaptBewgkNcS6PXJff57rEoIhx+6eog4kVv7zAERRbGP29h6urvvlMe5DlKTCikNPi39Xhgsnq6kV71WBEiflBw/rCoCgcSoq/J1bEB9tf1EG55Ph71nwa16tZvlve9MgYxiXnHzNWRzyWTnBRzmEIlkNUCn4gLA1f4NSuNITryrwiiBy2FWv6QN+qDCnk1PWpj/nCkg+ANZANdTwUHyS9Z5SmqcXOCdm9EDf0e9qws4TBxkrJ2Blpxh');
INSERT INTO outbox.standings VALUES (27, 1799170583864008, 5322114183012459019, 1799170583859977, NULL, NULL, 'edit/rest', 'succeeded', 'host:9671', NULL, NULL);
INSERT INTO outbox.standings VALUES (28, 1799170583872626, 6494525908711841129, 1799170583867045, NULL, NULL, 'edit/reply', 'succeeded', 'host:9671', NULL, '9e45aa31b8:AAegOQJVO4edouNLqXIifm2/z/oQb78wOPGqP22GoF4o7c7eplwauvg7');
INSERT INTO outbox.successes VALUES (16, 18, 1799170583783547, 8025276387255773464, 1799170583781076, 3, 'rows', 'by-hand', NULL, '9e45aa31b8:AAegOdoQx/PoXGd9zRG84fIr7sUtUL70+GgD9EcPYrLAAFGlejTL9e45aa31b8:AAegOZnPWeSZ5us53mJ9lzYk3Toh2hs9+IlmM7stWTfMRAJ5LTDd9e45aa31b8:AAegOUQ7DI4ErhbLtKHGBXgEjbE3qGnoS5YTmeeRQUzkBsKlOiXr', NULL);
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
INSERT INTO outbox.tallies VALUES (18, 1, false, 'edit/write', 'succeeded');
INSERT INTO outbox.tallies VALUES (19, 1, false, 'edit/rest', 'succeeded');
INSERT INTO outbox.tallies VALUES (20, 1, false, 'edit/reply', 'succeeded');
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
SELECT pg_catalog.setval('outbox.tallies_n_seq', 20, true);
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
ALTER TABLE ONLY outbox.retentions
    ADD CONSTRAINT retentions_pkey PRIMARY KEY (destination);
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
