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
INSERT INTO outbox.backlog VALUES (1799170585927467, 1, 14, false, false, 'paused', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170599175236, 9, 22, true, true, 'dedupes', 'unknown-lost', 0);
INSERT INTO outbox.backlog VALUES (1799170602580461, 8, 24, false, true, 'dedupes', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170586772080, 17, 17, false, false, 'bare', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 18, 29, true, false, 'bare', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 19, 29, true, false, 'bare', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170586774576, 20, 17, false, false, 'dedupes', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 21, 29, true, false, 'dedupes', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 22, 29, true, false, 'dedupes', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170586775731, 23, 17, false, false, 'lookup', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 24, 29, true, false, 'lookup', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 25, 29, true, false, 'lookup', NULL, 0);
INSERT INTO outbox.claims VALUES (2634683384854616052, 1799170586686344, 1799170601686344, false, 'lookup', 'vm:9787:3ac4', '{"target":"9f2cf296e6ae4e09","timeout":30.0,"settle":1.0}', '[16]', '["running-lost"]', 4);
INSERT INTO outbox.claims VALUES (3886612361631499794, 1799170586692512, 1799170601692512, false, 'bare', 'vm:9787:3ac4', '{"target":"9f2cf296e6ae4e09","timeout":30.0}', '[6]', '["running-lost"]', 4);
INSERT INTO outbox.claims VALUES (7092700430368445228, 1799170586689519, 1799170601689519, false, 'dedupes', 'vm:9787:3ac4', '{"target":"9f2cf296e6ae4e09","timeout":30.0,"dedupes_for":1e18}', '[11]', '["running-lost"]', 4);
INSERT INTO outbox.claims VALUES (2426722583661708379, 1799170586703378, 1799170601703378, false, 'bare', 'vm:9787:3ac4', '{"target":"9f2cf296e6ae4e09","timeout":30.0}', '[5]', NULL, 4);
INSERT INTO outbox.claims VALUES (8695342729603272936, 1799170586700411, 1799170601700411, false, 'lookup', 'vm:9787:3ac4', '{"target":"9f2cf296e6ae4e09","timeout":30.0,"settle":1.0}', '[15]', NULL, 4);
INSERT INTO outbox.claims VALUES (8006415204279585570, 1799170586697646, 1799170601697646, false, 'dedupes', 'vm:9787:3ac4', '{"target":"9f2cf296e6ae4e09","timeout":30.0,"dedupes_for":1e18}', '[10]', NULL, 4);
INSERT INTO outbox.destinations VALUES ('paused', 0, 0, true, false, NULL);
INSERT INTO outbox.effects VALUES (1, 1799170585927467, 1799170585927467, NULL, NULL, NULL, 'ea4679a9-5fcb-8815-9da6-8cec618ac23b', true, false, 'paused', 'held', NULL, '\x9f2cc473b8ca5d4439f8370bfba8c21d0f77df47e9c38c63e273c006443794d2', NULL, '\x7b226b6579223a2268656c64227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (2, 1799170585938510, 1799170585938510, NULL, NULL, NULL, 'bd95b274-e32d-8b03-a25a-844340d20138', true, false, 'bare', 'done', NULL, '\x3e1d60d102abedec9249a79e5f0e9417058735803663d8688347f405e9c94cbd', NULL, '\x7b226b6579223a22646f6e65227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (3, 1799170585939720, 1799170585939720, NULL, NULL, NULL, '1be8ab2e-ed03-8635-b5ca-9e3b7d7d9c23', true, false, 'bare', 'unknown-landed', NULL, '\x179c75343a1b7545f52653b1416c987e8a262e1b92e7c729375ce1bc57657be9', NULL, '\x7b226b6579223a22756e6b6e6f776e2d6c616e646564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (4, 1799170585940934, 1799170585940934, NULL, NULL, NULL, 'ca3a4eac-3f14-8ba7-aeeb-02cc35e72522', true, false, 'bare', 'unknown-lost', 'unknown-lost', '\x8e98ad71e4dc0692ba133795db0282058d20f0e89e8acf307e8441db9ec8de87', NULL, '\x7b226b6579223a22756e6b6e6f776e2d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (5, 1799170585941984, 1799170585941984, NULL, NULL, NULL, '40fd04d2-e5de-8dc3-a0bc-6bd15a7406de', true, false, 'bare', 'running-landed', NULL, '\x54d58a616c4dc46d77b5a0e40ebf47fe2d605cfaa3f48d9d1b1ceb673590f613', NULL, '\x7b226b6579223a2272756e6e696e672d6c616e646564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (6, 1799170585942909, 1799170585942909, NULL, NULL, NULL, 'ba206c89-adea-854b-9970-6feb8eef33a6', true, false, 'bare', 'running-lost', 'running-lost', '\x191f8bf0c99369153565513a000941126409211ac50394c3d02d4cfd7ff1a1a0', NULL, '\x7b226b6579223a2272756e6e696e672d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (7, 1799170585943781, 1799170585943781, NULL, NULL, NULL, '49ca97bc-44c9-892b-b7a0-59be7c748811', true, false, 'dedupes', 'done', NULL, '\x3e1d60d102abedec9249a79e5f0e9417058735803663d8688347f405e9c94cbd', NULL, '\x7b226b6579223a22646f6e65227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (8, 1799170585944741, 1799170585944741, NULL, NULL, NULL, 'a89e8931-a67b-87ca-9bc4-91f1a14943c6', true, false, 'dedupes', 'unknown-landed', NULL, '\x179c75343a1b7545f52653b1416c987e8a262e1b92e7c729375ce1bc57657be9', NULL, '\x7b226b6579223a22756e6b6e6f776e2d6c616e646564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (9, 1799170585945680, 1799170585945680, NULL, NULL, NULL, 'a3922c69-a089-85ba-821c-b8ed62e1137f', true, false, 'dedupes', 'unknown-lost', 'unknown-lost', '\x8e98ad71e4dc0692ba133795db0282058d20f0e89e8acf307e8441db9ec8de87', NULL, '\x7b226b6579223a22756e6b6e6f776e2d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (10, 1799170585946463, 1799170585946463, NULL, NULL, NULL, 'c11a050e-603e-8f57-9a93-4cb0f44561a7', true, false, 'dedupes', 'running-landed', NULL, '\x54d58a616c4dc46d77b5a0e40ebf47fe2d605cfaa3f48d9d1b1ceb673590f613', NULL, '\x7b226b6579223a2272756e6e696e672d6c616e646564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (11, 1799170585947213, 1799170585947213, NULL, NULL, NULL, '06bb59c9-ff04-8ac7-aada-26b42acc8424', true, false, 'dedupes', 'running-lost', 'running-lost', '\x191f8bf0c99369153565513a000941126409211ac50394c3d02d4cfd7ff1a1a0', NULL, '\x7b226b6579223a2272756e6e696e672d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (12, 1799170585947931, 1799170585947931, NULL, NULL, NULL, 'd5a80462-7608-81b8-8abd-63b262960b85', true, false, 'lookup', 'done', NULL, '\x3e1d60d102abedec9249a79e5f0e9417058735803663d8688347f405e9c94cbd', NULL, '\x7b226b6579223a22646f6e65227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (13, 1799170585948622, 1799170585948622, NULL, NULL, NULL, '8dab73f7-d515-8a3f-ae43-e59492f1596d', true, false, 'lookup', 'unknown-landed', NULL, '\x179c75343a1b7545f52653b1416c987e8a262e1b92e7c729375ce1bc57657be9', NULL, '\x7b226b6579223a22756e6b6e6f776e2d6c616e646564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (14, 1799170585949396, 1799170585949396, NULL, NULL, NULL, 'a3baeb86-f26f-8f72-8edf-dc827e3781d0', true, false, 'lookup', 'unknown-lost', 'unknown-lost', '\x8e98ad71e4dc0692ba133795db0282058d20f0e89e8acf307e8441db9ec8de87', NULL, '\x7b226b6579223a22756e6b6e6f776e2d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (15, 1799170585950057, 1799170585950057, NULL, NULL, NULL, '9fa4db4b-6474-84cd-ab27-ea3e79c98fe8', true, false, 'lookup', 'running-landed', NULL, '\x54d58a616c4dc46d77b5a0e40ebf47fe2d605cfaa3f48d9d1b1ceb673590f613', NULL, '\x7b226b6579223a2272756e6e696e672d6c616e646564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (16, 1799170585950762, 1799170585950762, NULL, NULL, NULL, '3cb8a624-aacd-8547-9a04-ebb03714b8bf', true, false, 'lookup', 'running-lost', 'running-lost', '\x191f8bf0c99369153565513a000941126409211ac50394c3d02d4cfd7ff1a1a0', NULL, '\x7b226b6579223a2272756e6e696e672d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (17, 1799170586772080, 1799170586772080, NULL, NULL, NULL, '4994fd87-9741-8483-950f-e02516b5623e', true, false, 'bare', 'pending', NULL, '\x3820cd7821fcaa70b3a8937fc34c8a89080706633e0a150fe857511db592b606', NULL, '\x7b226b6579223a2270656e64696e67227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (18, 1799170586773298, 1799170586773298, NULL, NULL, NULL, 'fc4e369b-141f-810a-bf2a-cfbf6bc290c2', true, false, 'bare', 'behind-unknown-lost', 'unknown-lost', '\x734f549af8e70ecd0ce8893bb985f8b915bc8d10e61c5af02711f7935cce3cd8', NULL, '\x7b226b6579223a22626568696e642d756e6b6e6f776e2d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (19, 1799170586774037, 1799170586774037, NULL, NULL, NULL, '485c6952-010f-878e-92c8-2a8c037d0477', true, false, 'bare', 'behind-running-lost', 'running-lost', '\xef252e5b04951c02e303e88eef14bf68a514e855c45e721f7918e6ec9f818ddb', NULL, '\x7b226b6579223a22626568696e642d72756e6e696e672d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (20, 1799170586774576, 1799170586774576, NULL, NULL, NULL, '07ff341a-d043-8ba2-a4e7-82ee71424480', true, false, 'dedupes', 'pending', NULL, '\x3820cd7821fcaa70b3a8937fc34c8a89080706633e0a150fe857511db592b606', NULL, '\x7b226b6579223a2270656e64696e67227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (21, 1799170586775021, 1799170586775021, NULL, NULL, NULL, 'cbbd29ca-b935-8ca5-abb3-2ef0744bd4af', true, false, 'dedupes', 'behind-unknown-lost', 'unknown-lost', '\x734f549af8e70ecd0ce8893bb985f8b915bc8d10e61c5af02711f7935cce3cd8', NULL, '\x7b226b6579223a22626568696e642d756e6b6e6f776e2d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (22, 1799170586775404, 1799170586775404, NULL, NULL, NULL, '552ef06e-599a-8e50-b3d1-9c29abd361a8', true, false, 'dedupes', 'behind-running-lost', 'running-lost', '\xef252e5b04951c02e303e88eef14bf68a514e855c45e721f7918e6ec9f818ddb', NULL, '\x7b226b6579223a22626568696e642d72756e6e696e672d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (23, 1799170586775731, 1799170586775731, NULL, NULL, NULL, 'b07b5a06-5a22-838c-bf69-a53fbed80a0c', true, false, 'lookup', 'pending', NULL, '\x3820cd7821fcaa70b3a8937fc34c8a89080706633e0a150fe857511db592b606', NULL, '\x7b226b6579223a2270656e64696e67227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (24, 1799170586776035, 1799170586776035, NULL, NULL, NULL, '9db19068-2177-82ac-8ebd-6f7ae12ce699', true, false, 'lookup', 'behind-unknown-lost', 'unknown-lost', '\x734f549af8e70ecd0ce8893bb985f8b915bc8d10e61c5af02711f7935cce3cd8', NULL, '\x7b226b6579223a22626568696e642d756e6b6e6f776e2d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (25, 1799170586776314, 1799170586776314, NULL, NULL, NULL, '5e921442-eed2-8183-b5a6-07a0c28c7c99', true, false, 'lookup', 'behind-running-lost', 'running-lost', '\xef252e5b04951c02e303e88eef14bf68a514e855c45e721f7918e6ec9f818ddb', NULL, '\x7b226b6579223a22626568696e642d72756e6e696e672d6c6f7374227d', NULL, NULL, NULL);
INSERT INTO outbox.events VALUES (1, 14, 1799170586709345, 1799170586686344, 2634683384854616052, 1, 'unknown', 'running', 'unknown', 'vm:9787:3ac4', 'TimeoutError: no answer');
INSERT INTO outbox.events VALUES (2, 4, 1799170586712233, 1799170586692512, 3886612361631499794, 1, 'unknown', 'running', 'unknown', 'vm:9787:3ac4', 'TimeoutError: no answer');
INSERT INTO outbox.events VALUES (3, 9, 1799170586710586, 1799170586689519, 7092700430368445228, 1, 'unknown', 'running', 'pending', 'vm:9787:3ac4', 'TimeoutError: no answer');
INSERT INTO outbox.events VALUES (4, 3, 1799170586727542, 1799170586703378, 2426722583661708379, 1, 'unknown', 'running', 'unknown', 'vm:9787:3ac4', 'TimeoutError: no answer');
INSERT INTO outbox.events VALUES (5, 13, 1799170586727879, 1799170586700411, 8695342729603272936, 1, 'unknown', 'running', 'unknown', 'vm:9787:3ac4', 'TimeoutError: no answer');
INSERT INTO outbox.events VALUES (6, 8, 1799170586730494, 1799170586697646, 8006415204279585570, 1, 'unknown', 'running', 'pending', 'vm:9787:3ac4', 'TimeoutError: no answer');
INSERT INTO outbox.installation VALUES ('test', 0, '7727378822755763752/00000001/16384/16391');
INSERT INTO outbox.lines VALUES (-4611686018427387890, 14, NULL, 22, true, 'lookup', 'unknown-lost');
INSERT INTO outbox.lines VALUES (-4611686018427387900, 4, NULL, 22, true, 'bare', 'unknown-lost');
INSERT INTO outbox.lines VALUES (-4611686018427387895, 9, 1799170599175236, 22, true, 'dedupes', 'unknown-lost');
INSERT INTO outbox.marks VALUES (0, 1798565786667362, 1799170585817302, false, '', NULL);
INSERT INTO outbox.marks VALUES (2634683384854616052, 1799170586686344, 1799170601686344, false, 'vm:9787:f8fd5e6f', NULL);
INSERT INTO outbox.marks VALUES (7092700430368445228, 1799170586689519, 1799170601689519, false, 'vm:9787:f8fd5e6f', NULL);
INSERT INTO outbox.marks VALUES (3886612361631499794, 1799170586692512, 1799170601692512, false, 'vm:9787:f8fd5e6f', NULL);
INSERT INTO outbox.marks VALUES (8006415204279585570, 1799170586697646, 1799170601697646, false, 'vm:9787:f8fd5e6f', NULL);
INSERT INTO outbox.marks VALUES (8695342729603272936, 1799170586700411, 1799170601700411, false, 'vm:9787:f8fd5e6f', NULL);
INSERT INTO outbox.marks VALUES (2426722583661708379, 1799170586703378, 1799170601703378, false, 'vm:9787:f8fd5e6f', NULL);
INSERT INTO outbox.pauses VALUES (1, 1799170585935546, true, 'paused', 'operator', 'maintenance');
INSERT INTO outbox.prune_mark VALUES (0, 0, '');
INSERT INTO outbox.relays VALUES ('vm:9787:3ac4', 1799170586656044, 1799170601656063, '{"bare":"closed","dedupes":"closed","lookup":"closed","paused":"closed"}');
INSERT INTO outbox.standings VALUES (14, 1799170586709345, NULL, NULL, NULL, 1799170586709345, 'lookup', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799170602.8897326,"doubts":[{"claim":null,"began":1799170586.686344,"ended":1799170586.709345,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0,"settle":1.0}}],"first_sent_at":1799170586.686344,"retrying_since":1799170586.686344,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}', NULL);
INSERT INTO outbox.standings VALUES (4, 1799170586712233, NULL, NULL, NULL, 1799170586712233, 'bare', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799170603.2644525,"doubts":[{"claim":null,"began":1799170586.692512,"ended":1799170586.712233,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0}}],"first_sent_at":1799170586.692512,"retrying_since":1799170586.692512,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}', NULL);
INSERT INTO outbox.standings VALUES (9, 1799170586710586, NULL, NULL, 1799170599175236, 1799170616710586, 'dedupes', 'pending', NULL, '{"attempts":1,"due_at":1799170599.1752365,"doubts":[{"claim":null,"began":1799170586.689519,"ended":1799170586.710586,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0,"dedupes_for":1e18}}],"first_sent_at":1799170586.689519,"retrying_since":1799170586.689519,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}', NULL);
INSERT INTO outbox.standings VALUES (2, 1799170586725279, 2426722583661708379, 1799170586703378, NULL, NULL, 'bare', 'succeeded', 'vm:9787:3ac4', NULL, NULL);
INSERT INTO outbox.standings VALUES (12, 1799170586727090, 8695342729603272936, 1799170586700411, NULL, NULL, 'lookup', 'succeeded', 'vm:9787:3ac4', NULL, NULL);
INSERT INTO outbox.standings VALUES (7, 1799170586729109, 8006415204279585570, 1799170586697646, NULL, NULL, 'dedupes', 'succeeded', 'vm:9787:3ac4', NULL, NULL);
INSERT INTO outbox.standings VALUES (3, 1799170586727542, NULL, NULL, NULL, 1799170586727542, 'bare', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799170605.980398,"doubts":[{"claim":null,"began":1799170586.703378,"ended":1799170586.727542,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0}}],"first_sent_at":1799170586.703378,"retrying_since":1799170586.703378,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}', NULL);
INSERT INTO outbox.standings VALUES (13, 1799170586727879, NULL, NULL, NULL, 1799170586727879, 'lookup', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799170602.5088146,"doubts":[{"claim":null,"began":1799170586.700411,"ended":1799170586.727879,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0,"settle":1.0}}],"first_sent_at":1799170586.700411,"retrying_since":1799170586.700411,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}', NULL);
INSERT INTO outbox.standings VALUES (8, 1799170586730494, NULL, NULL, 1799170602580461, 1799170616730494, 'dedupes', 'pending', NULL, '{"attempts":1,"due_at":1799170602.5804608,"doubts":[{"claim":null,"began":1799170586.697646,"ended":1799170586.730494,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0,"dedupes_for":1e18}}],"first_sent_at":1799170586.697646,"retrying_since":1799170586.697646,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}', NULL);
INSERT INTO outbox.tallies VALUES (1, 1, false, 'lookup', 'unknown');
INSERT INTO outbox.tallies VALUES (2, 1, false, 'bare', 'unknown');
INSERT INTO outbox.tallies VALUES (4, 1, false, 'bare', 'succeeded');
INSERT INTO outbox.tallies VALUES (5, 1, false, 'lookup', 'succeeded');
INSERT INTO outbox.tallies VALUES (6, 1, false, 'dedupes', 'succeeded');
INSERT INTO outbox.tallies VALUES (7, 1, false, 'bare', 'unknown');
INSERT INTO outbox.tallies VALUES (8, 1, false, 'lookup', 'unknown');
INSERT INTO outbox.tallies VALUES (10, 2, true, 'dedupes', 'pending');
INSERT INTO outbox.turns VALUES ('lookup', 33);
INSERT INTO outbox.turns VALUES ('bare', 33);
INSERT INTO outbox.turns VALUES ('dedupes', 33);
INSERT INTO outbox.version VALUES ('0004');
SELECT pg_catalog.setval('outbox.clock_steps_n_seq', 1, false);
SELECT pg_catalog.setval('outbox.cursors_id_seq', 1, false);
SELECT pg_catalog.setval('outbox.effects_seq_seq', 25, true);
SELECT pg_catalog.setval('outbox.erasures_n_seq', 1, false);
SELECT pg_catalog.setval('outbox.events_n_seq', 6, true);
SELECT pg_catalog.setval('outbox.handler_runs_n_seq', 1, false);
SELECT pg_catalog.setval('outbox.pauses_n_seq', 1, true);
SELECT pg_catalog.setval('outbox.restores_n_seq', 1, false);
SELECT pg_catalog.setval('outbox.signals_n_seq', 1, false);
SELECT pg_catalog.setval('outbox.tallies_n_seq', 10, true);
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
