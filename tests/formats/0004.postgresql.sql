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
INSERT INTO outbox.approvals VALUES (24, NULL, 'hooks');
INSERT INTO outbox.arrivals VALUES (1799170581600828, 22, 'hooks', 'acme');
INSERT INTO outbox.arrivals VALUES (1799170581603093, 23, 'hooks', 'globex');
INSERT INTO outbox.arrivals VALUES (1799170581607013, 0, 'hooks', 'globex');
INSERT INTO outbox.backlog VALUES (1799170581507006, 9, 18, false, true, 'refund', NULL, 0);
INSERT INTO outbox.backlog VALUES (7226582400000000, 10, 2, false, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 11, 59, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (0, 12, 59, true, false, 'ship', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170581600828, 22, 14, true, false, 'hooks acme', 'a', 0);
INSERT INTO outbox.backlog VALUES (1799170581603093, 23, 16, false, false, 'hooks globex', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170581563963, 19, 2, false, false, 'rows', NULL, 0);
INSERT INTO outbox.backlog VALUES (1799170581563963, 21, 2, false, false, 'rows', NULL, 0);
INSERT INTO outbox.claims VALUES (7350845592252917428, 1799170581474496, 1799170581474496, false, 'ship', 'by-hand', '{"target":"here","timeout":0.001}', '[8]', NULL, 4);
INSERT INTO outbox.cursor_changes VALUES (1, 0, 0, 1799170581523955, '{"kind":"created","by":"host:9671","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
INSERT INTO outbox.cursor_runs VALUES (5588359392503564943, 1, 1, 0, 1799170581531425, 1799170611531428, NULL, 1799170581539208, 'finished', 'host:9671');
INSERT INTO outbox.cursor_steps VALUES (1, 0, 1799170581523449, NULL, NULL, '0');
INSERT INTO outbox.cursor_steps VALUES (1, 1, 1799170581537651, 5588359392503564943, 760, '42');
INSERT INTO outbox.cursors VALUES (1, 1, 5588359392503564943, NULL, NULL, NULL, 'sync', '', 'crm/contacts', 'id/1');
INSERT INTO outbox.destinations VALUES ('refund', 0, 0, true, false, NULL);
INSERT INTO outbox.destinations VALUES ('hooks globex', 0, 0, true, false, NULL);
INSERT INTO outbox.effects VALUES (1, 1799170581137880, 1799170581137880, NULL, NULL, NULL, '761888dc-8d62-8924-8536-e15b98f43d98', false, false, 'ship', '', NULL, '\x7dda3e9697fd49deb0f2083a5b7ea0b71c9ce188be86b2ac289e0b0de7929ed1', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (2, 1799170581215439, 1799170581215439, NULL, NULL, NULL, '416f9196-4e82-886c-8e29-2c76454bd484', true, false, 'ship', 'succeeded', NULL, '\xcf5911c061f27ecaa7cc715d6eb14e69a632a3051ed6bd9cafff698de66b8816', NULL, '\x7b226b6579223a22737563636565646564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (3, 1799170581248021, 1799170581248021, NULL, NULL, NULL, '78b55137-f6f3-8b98-a1de-1871468ab823', true, false, 'ship', 'with result', NULL, '\xc08aa7dcc6cb3e6a78b31a6d927bcf8b425a0b555323b83d36b44c9283eda757', NULL, '\x7b226b6579223a227769746820726573756c74227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (4, 1799170581287348, 1799170581287348, NULL, NULL, NULL, '5896a692-c84f-897c-ae3c-a370bffa3794', true, false, 'ship', 'failed', NULL, '\x2f10480131752595aaa279b78b1f321a8da7f76f1c632b14cc7793ad71a6f248', NULL, '\x7b226b6579223a226661696c6564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (5, 1799170581326623, 1799170581326623, NULL, NULL, NULL, '9b9ebb1d-3a4b-814e-b5eb-96862f69aa07', true, false, 'ship', 'unknown', NULL, '\x310a7083c4261c2fac372cdd6f76c1c19c84ef323876ab3d0bf5e4e8b9bf0c9d', NULL, '\x7b226b6579223a22756e6b6e6f776e227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (6, 1799170581361164, 1799170581361164, NULL, NULL, NULL, '48181dbe-2599-8b7e-9cd9-8ed2ca1934d9', true, false, 'ship', 'abandoned', NULL, '\x88b6c2be7313121a4e41039aecb8c88fdfdd37db8d8223a4c6117946ac6c6e71', NULL, '\x7b226b6579223a226162616e646f6e6564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (7, 1799170581421670, 1799170581421670, NULL, NULL, NULL, 'dee9fe20-d106-8cd5-aa73-3e2b501e02b5', true, false, 'ship', 'cancelled', NULL, '\x440d2ffc4df31bb862513949af33f51213f2454885a3145e4e192ad18eb1446c', NULL, '\x7b226b6579223a2263616e63656c6c6564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (8, 1799170581450390, 1799170581450390, NULL, NULL, NULL, '5ca4fbe1-848f-89f8-acf7-9673e10a09c8', true, false, 'ship', 'claimed', NULL, '\xee95b7a1ff07b3d4798dcef3912599575be27efb152925a24241fdcf682d003d', NULL, '\x7b226b6579223a22636c61696d6564227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (9, 1799170581477477, 1799170581477477, NULL, NULL, NULL, '24ffb583-c490-8941-8149-2f8fdfe45a52', true, false, 'refund', 'in doubt', NULL, '\xdbaa92a8baa3205f0f8a91aca2e5b46f3c47a4881ebef3f8eb77388cfde177d1', NULL, '\x7b226b6579223a22696e20646f756274227d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (10, 1799170581517689, 7226582400000000, NULL, NULL, NULL, '6bfac5e3-59da-8633-a730-0439c9275da5', false, false, 'ship', 'scheduled', NULL, '\xb83ff2a107431a4dd7f3b1264b8e45b959546ee622de7d24ed9330877157cdf0', '{"headers":{"X-A":"b"},"params":{"shop":"1"}}', '\x00ff', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (11, 1799170581534021, 1799170581534021, NULL, 5588359392503564943, 0, 'ebc79b70-04bb-847b-af29-16d0fea7ce07', true, false, 'ship', 'first', 'order:42', '\xb1aa47cb29ee8fed32ad6c77129b68d19268035308336e52c9946a27b1ec163f', NULL, '\x7b226e616d65223a225a6fc3ab20f09f9880222c2263656e7473223a393232333337323033363835343737353830382c2272617465223a302e317d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (12, 1799170581535027, 1799170581535027, NULL, 5588359392503564943, 0, '2076bb09-3090-8b26-999b-d4440f12ad2e', true, false, 'ship', 'second', 'order:42', '\xb1aa47cb29ee8fed32ad6c77129b68d19268035308336e52c9946a27b1ec163f', NULL, '\x7b226e616d65223a225a6fc3ab20f09f9880222c2263656e7473223a393232333337323033363835343737353830382c2272617465223a302e317d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (13, 1799170581543253, 1799170581543253, NULL, NULL, NULL, '6faf5119-8b06-8c21-96d0-70b2cdfe967a', true, true, 'charge', 'paid', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (14, 1799170581547586, 1799170581547586, NULL, NULL, NULL, '895a90d6-b621-841c-a832-7c7c030bc645', true, true, 'charge', 'lost', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (15, 1799170581558605, 1799170581558605, NULL, NULL, NULL, 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', true, true, 'report/extract', 'r1:1', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (16, 1799170581563963, 1799170581563963, NULL, NULL, NULL, 'f558066e-50e0-8e08-8add-ca042207eb20', true, false, 'rows', '0', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (17, 1799170581563963, 1799170581563963, NULL, NULL, NULL, '233f1afe-3c76-86de-92e4-78a14e86f610', true, false, 'rows', '1', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (18, 1799170581563963, 1799170581563963, NULL, NULL, NULL, '4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d', true, false, 'rows', '2', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (19, 1799170581563963, 1799170581563963, NULL, NULL, NULL, '2a77c55d-bb56-8759-96f1-cbfccc9098cc', true, false, 'rows', '3', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (20, 1799170581563963, 1799170581563963, NULL, NULL, NULL, '6b68b378-ddc1-85f7-a828-8999d6073895', true, false, 'rows', '4', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (21, 1799170581563963, 1799170581563963, NULL, NULL, NULL, '2b9e1959-3c15-89e6-89a3-29aaf3560f15', true, false, 'rows', '5', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (22, 1799170581600828, 1799170581600828, NULL, NULL, NULL, 'eed3af53-8259-8a70-8b51-9338da1e3f58', true, false, 'hooks', 'free', 'a', '\x637f27fce54606337e5ee8e708d00ee89c0b22ba9aec10cea4d203f5bc5ee991', NULL, '\x7b226b6579223a2266726565227d', 'acme', 'ann', NULL);
INSERT INTO outbox.effects VALUES (23, 1799170581603093, 1799170581603093, NULL, NULL, NULL, '02459c1c-3f32-8de4-a2a8-16a0e552da34', true, false, 'hooks', 'paused', NULL, '\x8c2edafe115bab5cd5fe81153c58dcb6e5424a837d67627888ad920910e570cd', NULL, '\x7b226b6579223a22706175736564227d', 'globex', NULL, NULL);
INSERT INTO outbox.effects VALUES (24, 1799170581609559, 1799170581609559, NULL, NULL, NULL, 'c470470c-e34c-8748-8e85-a14f0d0b5c54', true, false, 'hooks', 'held', NULL, '\x9f2cc473b8ca5d4439f8370bfba8c21d0f77df47e9c38c63e273c006443794d2', NULL, '\x7b226b6579223a2268656c64227d', 'acme', NULL, true);
INSERT INTO outbox.effects VALUES (25, 1799170581612055, 1799170581612055, NULL, NULL, NULL, '8adc56d4-c7be-8f0c-8812-16a4904fb937', false, false, 'hooks', '', NULL, '\x0e8f821f09ee7835cf46aa35f298762bf6a06345dda45260cc34135bd919c7ca', NULL, '\x', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (26, 1799170581651939, 1799170581651939, NULL, NULL, NULL, '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', true, true, 'edit/write', 'e1:1', NULL, '\xaea1368244c39f60c861a41237842734faff37d0a9a4b787df02214931c138e3', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (27, 1799170581656949, 1799170581656949, NULL, NULL, NULL, 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', true, true, 'edit/rest', 'e1:2', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.effects VALUES (28, 1799170581663100, 1799170581663100, NULL, NULL, NULL, '0ef6cd42-3db6-8e43-90ba-95e09a390dde', true, true, 'edit/reply', 'e1:3', NULL, '\xc0c0bcd2374f8deeae133bff5ada68033abf64da77b54391da17100224abf62f', NULL, '\x7b7d', NULL, NULL, NULL);
INSERT INTO outbox.erasures VALUES (1, 1799170581613392, 1799170581613394, 1799170581642257, 1, 'operator', 'asked for', 'subject', NULL);
INSERT INTO outbox.events VALUES (1, 3, 1799170581278363, 1799170581273028, 1737555434796024208, 1, 'applied', 'running', 'succeeded', 'by-hand', '');
INSERT INTO outbox.events VALUES (2, 4, 1799170581318559, 1799170581312668, 1656541626069555823, 1, 'rejected', 'running', 'failed', 'by-hand', 'HTTP 422');
INSERT INTO outbox.events VALUES (3, 5, 1799170581356163, 1799170581350261, 7310905659362718091, 1, 'unknown', 'running', 'unknown', 'by-hand', 'HTTP 500');
INSERT INTO outbox.events VALUES (4, 6, 1799170581389824, 1799170581385630, 6079951720089542313, 1, 'unknown', 'running', 'unknown', 'by-hand', '');
INSERT INTO outbox.events VALUES (5, 6, 1799170581405992, NULL, NULL, 1, 'abandoned', 'unknown', 'abandoned', 'operator', 'not wanted');
INSERT INTO outbox.events VALUES (6, 7, 1799170581433401, NULL, NULL, 0, 'cancelled', 'pending', 'cancelled', 'operator', 'not wanted');
INSERT INTO outbox.events VALUES (7, 9, 1799170581506952, 1799170581502255, 2839814733471151572, 1, 'unknown', 'running', 'pending', 'by-hand', '');
INSERT INTO outbox.events VALUES (8, 14, 1799170581548472, 1799170581547586, 5200818336263346161, 1, 'unknown', 'running', 'unknown', 'host:9671', 'ZeroDivisionError: division by zero');
INSERT INTO outbox.events VALUES (9, 20, 1799170581616183, NULL, NULL, 0, 'confirmed', 'pending', 'succeeded', 'host:9671', '');
INSERT INTO outbox.events VALUES (10, 25, 1799170581626245, NULL, NULL, 0, 'erased', 'pending', 'cancelled', 'operator', 'asked for');
INSERT INTO outbox.handler_runs VALUES (1, 16, 1799170581590431, 1799170581590432, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (2, 17, 1799170581590431, 1799170581590432, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (3, 18, 1799170581590431, 1799170581590432, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handler_runs VALUES (4, 20, 1799170581616183, 1799170581616183, NULL, 0, 'rows', 'succeeded', NULL, NULL);
INSERT INTO outbox.handlers VALUES (0, 'rows', 'succeeded');
INSERT INTO outbox.inbox VALUES (1799170581535725, 'billing', 'message-1');
INSERT INTO outbox.installation VALUES ('test', 0, '7727378801287546323/00000001/16384/16391');
INSERT INTO outbox.job_files VALUES (26, 1930053816266603993, 0, 'test', NULL, '\x6d629f044afe1f959d7a041238cc6b6661db4bae394a97b402deb1855607b71ba5f5cacdb78641b8aaccbb83b1c066981e94fd2e76a3ab5a96044e657258a56b2ddd97b72162ef07fec227be6d6fbd3831c3adc85a03b53eaaaf9d4a5087dd50f29fb66ca4c18d294018b18eafa8a562b3fcdb34bb8793ddd1f61c5851e7584ec8412515f3b32d2153889fa5c1fd6c523e552d4507d3a3');
INSERT INTO outbox.job_waits VALUES (27, 1799170581658729, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, NULL);
INSERT INTO outbox.job_waits VALUES (28, 4611686018427387904, NULL, 'd06e2452-4a77-8057-80d5-d7f188b4749c', true, 'reply');
INSERT INTO outbox.jobs VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 1799170581647215, 600000000, false, 'edit', 'e1', NULL, NULL);
INSERT INTO outbox.lines VALUES (22, 22, 1799170581600828, 14, false, 'hooks acme', 'a');
INSERT INTO outbox.marks VALUES (0, 0, 1799170580992362, false, '', NULL);
INSERT INTO outbox.marks VALUES (8605720024590091797, 1799170581656949, 1799170596656949, false, 'host:9671:2b1bd1ff', NULL);
INSERT INTO outbox.marks VALUES (3435099302358114068, 1799170581663100, 1799170596663100, false, 'host:9671:2b1bd1ff', NULL);
INSERT INTO outbox.pauses VALUES (1, 1799170581514677, true, 'refund', 'operator', 'outage');
INSERT INTO outbox.pauses VALUES (2, 1799170581607013, true, 'hooks globex', 'operator', 'unpaid');
INSERT INTO outbox.places VALUES ('c8b5424e-bb07-80e7-b2f2-e973392a7694', 'b4f6a515-6358-834a-8653-ee5cfb5ebedb', 1, true, 'report/extract', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '1fea5c8a-658a-80d3-b4ba-8c7ec5b53689', 1, true, 'edit/write', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', 'b8370cd7-c3a5-80e7-b47c-21470fd6436c', 2, true, 'edit/rest', NULL, false, NULL);
INSERT INTO outbox.places VALUES ('d06e2452-4a77-8057-80d5-d7f188b4749c', '0ef6cd42-3db6-8e43-90ba-95e09a390dde', 3, true, 'edit/reply', NULL, false, NULL);
INSERT INTO outbox.prune_mark VALUES (0, 0, '');
INSERT INTO outbox.signals VALUES (2, 1799170581645479, NULL, 'f44dae6b-0a21-4f56-9c28-6493ddcccdcd', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '"unread"');
INSERT INTO outbox.signals VALUES (1, 1799170581644155, 28, '5515e471-e2bc-413d-8a98-2af414a7f041', 'd06e2452-4a77-8057-80d5-d7f188b4749c', 'reply', NULL, '"read"');
INSERT INTO outbox.standings VALUES (1, 1799170581183656, 2323976018917484978, NULL, NULL, NULL, 'ship', 'succeeded', NULL, NULL, NULL);
INSERT INTO outbox.standings VALUES (2, 1799170581246619, 981550336273124166, 1799170581240518, NULL, NULL, 'ship', 'succeeded', 'by-hand', NULL, NULL);
INSERT INTO outbox.standings VALUES (3, 1799170581278363, NULL, NULL, NULL, NULL, 'ship', 'succeeded', NULL, '{"state":"succeeded","attempts":1,"applied_by":1737555434796024208}', '{"ref":7}');
INSERT INTO outbox.standings VALUES (4, 1799170581318559, NULL, NULL, NULL, NULL, 'ship', 'failed', NULL, '{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799170581.312668,"retrying_since":1799170581.312668,"error":"HTTP 422"}', NULL);
INSERT INTO outbox.standings VALUES (5, 1799170581356163, NULL, NULL, NULL, 1799170581356163, 'ship', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799170581.356255,"doubts":[{"claim":null,"began":1799170581.350261,"ended":1799170581.356163,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799170581.350261,"retrying_since":1799170581.350261,"error":"HTTP 500"}', NULL);
INSERT INTO outbox.standings VALUES (6, 1799170581405992, NULL, NULL, NULL, NULL, 'ship', 'abandoned', NULL, '{"state":"abandoned","attempts":1,"due_at":1799170581.3899097,"doubts":[{"claim":null,"began":1799170581.38563,"ended":1799170581.389824,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799170581.38563,"retrying_since":1799170581.38563}', NULL);
INSERT INTO outbox.standings VALUES (7, 1799170581433401, NULL, NULL, NULL, NULL, 'ship', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (9, 1799170581506952, NULL, NULL, 1799170581507006, 1799170611506952, 'refund', 'pending', NULL, '{"attempts":1,"due_at":1799170581.5070057,"doubts":[{"claim":null,"began":1799170581.502255,"ended":1799170581.506952,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799170581.502255,"retrying_since":1799170581.502255}', NULL);
INSERT INTO outbox.standings VALUES (13, 1799170581545225, 9080186265676047720, 1799170581543253, NULL, NULL, 'charge', 'succeeded', 'host:9671', NULL, '{"charge":"ch_1"}');
INSERT INTO outbox.standings VALUES (14, 1799170581548472, NULL, NULL, NULL, 1799170581548472, 'charge', 'unknown', NULL, '{"state":"unknown","attempts":1,"due_at":1799170581.548472,"doubts":[{"claim":null,"began":1799170581.547586,"ended":1799170581.548472,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799170581.547586,"retrying_since":1799170581.547586,"error":"ZeroDivisionError: division by zero"}', NULL);
INSERT INTO outbox.standings VALUES (15, 1799170581559641, 3914084360621818056, 1799170581558605, NULL, NULL, 'report/extract', 'succeeded', 'host:9671', NULL, '"text"');
INSERT INTO outbox.standings VALUES (24, 1799170581609559, NULL, NULL, NULL, NULL, 'hooks', 'pending', NULL, '{"approval":"awaited"}', NULL);
INSERT INTO outbox.standings VALUES (20, 1799170581616183, NULL, NULL, NULL, NULL, 'rows', 'succeeded', NULL, '{"state":"succeeded"}', '"confirmed"');
INSERT INTO outbox.standings VALUES (25, 1799170581626245, NULL, NULL, NULL, NULL, 'hooks', 'cancelled', NULL, '{"state":"cancelled","stop":"cancelled"}', NULL);
INSERT INTO outbox.standings VALUES (26, 1799170581654721, 2340281671350858055, 1799170581651939, NULL, NULL, 'edit/write', 'succeeded', 'host:9671', NULL, '{"$no_replay":"This step saved files or a large result, which only a job on schema 0004 or later reads.","value":5,"files":[[26,1930053816266603993,"LYBPe+PH7uDj9vL0ZxkSkqY/SqjR2Q+lNvWgSzE4vCM="],5,149,"W8izY2yj8AhALuf+/b7QLp3QawBh4rJ/63yLtX/jJmc="]}');
INSERT INTO outbox.standings VALUES (27, 1799170581660863, 8605720024590091797, 1799170581656949, NULL, NULL, 'edit/rest', 'succeeded', 'host:9671', NULL, NULL);
INSERT INTO outbox.standings VALUES (28, 1799170581667051, 3435099302358114068, 1799170581663100, NULL, NULL, 'edit/reply', 'succeeded', 'host:9671', NULL, '"\"read\""');
INSERT INTO outbox.successes VALUES (16, 18, 1799170581590421, 4402437229138886297, 1799170581588378, 3, 'rows', 'by-hand', NULL, '"row 0""row 1""row 2"', NULL);
INSERT INTO outbox.tallies VALUES (1, 1, false, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (2, 1, false, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (3, 1, false, 'ship', 'succeeded');
INSERT INTO outbox.tallies VALUES (5, 1, true, 'ship', 'failed');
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
INSERT INTO outbox.tallies VALUES (16, 1, false, 'hooks', 'pending');
INSERT INTO outbox.tallies VALUES (17, 1, false, 'rows', 'succeeded');
INSERT INTO outbox.tallies VALUES (18, 1, false, 'hooks', 'cancelled');
INSERT INTO outbox.tallies VALUES (19, 1, false, 'edit/write', 'succeeded');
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
