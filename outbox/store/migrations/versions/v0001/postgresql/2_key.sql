-- The text of a key that Python would be given as a tuple.
CREATE FUNCTION {key}(VARIADIC parts text[]) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(
        CASE WHEN part <> '' THEN replace(replace(part, E'\\', E'\\\\'), ':', E'\\:')
        ELSE {_refuse}('Part %s of the key is NULL or empty. Is an id not assigned yet?', n::text)
        END, ':' ORDER BY n)
    FROM unnest(parts) WITH ORDINALITY AS given (part, n)
$$;
