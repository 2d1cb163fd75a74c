-- A process checks the schema's version only when it starts. This refuses the claims of those that
-- already run, which would send ciphertext, or a tenant's effect to the wrong place. ROLLBACK frees
-- the write lock at once, which 0.1.0 would keep for as long as it holds the exception.
CREATE TRIGGER {stop_old_claim} BEFORE INSERT ON {claims} WHEN coalesce(NEW.schema_version, 0) < 4
BEGIN
    SELECT RAISE(ROLLBACK, 'These tables were upgraded to schema version 0004, and this process runs an older onceward. Restart it on the new release.');
END;
