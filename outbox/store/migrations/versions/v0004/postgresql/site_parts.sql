-- Every claim checks the database's site. These parts of it are slow to read, and can't change while
-- a server process lives. IMMUTABLE makes the planner read each once, and keep it in the claim's
-- plan, which ends with that process. Never use them in an index or a stored column.
DO $do$ BEGIN
    CREATE FUNCTION {_system_identifier}() RETURNS bigint LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
        RETURN (pg_catalog.pg_control_system()).system_identifier;
    END $$;
    CREATE FUNCTION {_has_wal_files}() RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
        RETURN to_regproc('aurora_version') IS NULL;
    END $$;
    CREATE FUNCTION {_database_oid}() RETURNS oid LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
        RETURN (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database());
    END $$;
    GRANT EXECUTE ON FUNCTION {_system_identifier}, {_has_wal_files}, {_database_oid} TO PUBLIC;
END $do$;
