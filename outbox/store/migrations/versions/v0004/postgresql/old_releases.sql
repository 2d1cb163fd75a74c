-- A process checks the schema's version only when it starts. This refuses the claims of those that
-- already run, which would send ciphertext, or a tenant's effect to the wrong place.
DO $$
BEGIN
    CREATE OR REPLACE FUNCTION {_stop_old_release}() RETURNS trigger LANGUAGE plpgsql AS $function$
    BEGIN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'These tables were upgraded to '
            'schema version 0004, and this process runs an older onceward. Restart it on the new '
            'release.';
    END $function$;

    DROP TRIGGER stop_old_release ON {claims};
    CREATE TRIGGER stop_old_release BEFORE INSERT ON {claims} FOR EACH ROW
    WHEN (coalesce(NEW.schema_version, 0) < 4) EXECUTE FUNCTION {_stop_old_release}();
END $$;
