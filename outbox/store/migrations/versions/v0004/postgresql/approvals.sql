-- An older release refuses to read this status, so none of its commands can release the effect.
-- The function has its owner's rights, since a role that may only enqueue can't write a status.
DO $do$ BEGIN
    CREATE FUNCTION {_await_approval}() RETURNS trigger LANGUAGE plpgsql
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$ BEGIN
        INSERT INTO {standings} (seq, changed_at, destination, state, standing)
        VALUES (NEW.seq, NEW.created_at, NEW.destination, 'pending', '{"approval":"awaited"}');
        INSERT INTO {approvals} (seq, expires_at, destination)
        VALUES (NEW.seq, NEW.expires_at, NEW.destination);
        RETURN NULL;
    END $$;
    CREATE TRIGGER await_approval AFTER INSERT ON {effects} FOR EACH ROW
        WHEN (NEW.needs_approval) EXECUTE FUNCTION {_await_approval}();
    REVOKE ALL ON FUNCTION {_await_approval} FROM PUBLIC;
END $do$;
