-- A failed statement does not fail SQLite's transaction, so an enqueue has to be one statement.
-- The new effect extends the span that ends just before it, or else gets a row of its own.
-- An ordered effect's row has the due time 0, so that the intake is read in order of seq.
-- An effect that awaits approval is queued only to hold its ordering key, in a row of its own.
CREATE TRIGGER {queue_new_effect} AFTER INSERT ON {effects}
WHEN NEW.tenant IS NULL AND NOT NEW.by_caller
    AND (NEW.needs_approval IS NULL OR NEW.ordering_key IS NOT NULL)
BEGIN
    UPDATE {backlog} SET seq = NEW.seq, earlier = earlier + 1, size = max(size, length(NEW.payload))
    WHERE destination = NEW.destination AND ordered = (NEW.ordering_key IS NOT NULL)
        AND due_at = iif(NEW.ordering_key IS NULL, NEW.due_at, 0) AND seq = NEW.seq - 1
        AND NOT tried AND NEW.seq % 1024 <> 0 AND max(size, length(NEW.payload)) <= 4096
        AND NEW.needs_approval IS NULL;
    INSERT INTO {backlog} (due_at, seq, earlier, size, ordered, tried, destination)
    SELECT iif(NEW.ordering_key IS NULL, NEW.due_at, 0), NEW.seq, 0, length(NEW.payload),
        NEW.ordering_key IS NOT NULL, NEW.needs_approval IS NOT NULL, NEW.destination
    WHERE changes() = 0;
END;
