CREATE FUNCTION {_check_key}(key text, what text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(key, '') = '' THEN
        PERFORM {_refuse}(
            'The %s is NULL or empty. Name the business operation, as in ''order:42''.', what);
    ELSIF length(convert_to(key, 'UTF8')) > 1024 THEN
        PERFORM {_refuse}(
            'The %s is over the limit of 1,024 bytes. Use an id or a digest of the long part.',
            what);
    END IF;
END $$;
