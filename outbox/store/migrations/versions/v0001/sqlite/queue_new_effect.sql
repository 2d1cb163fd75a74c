-- A failed statement does not fail SQLite's transaction, so an enqueue has to be one statement.
CREATE TRIGGER {queue_new_effect} AFTER INSERT ON {effects} WHEN NOT NEW.by_caller
BEGIN
    INSERT INTO {queue} (due_at, seq, size, ordered, tried, destination, ordering_key)
    VALUES (NEW.due_at, NEW.seq, length(NEW.payload), NEW.ordering_key IS NOT NULL, false,
        NEW.destination, NEW.ordering_key);
    INSERT INTO {lines} (place, seq, due_at, size, tried, destination, ordering_key)
    SELECT NEW.seq, NEW.seq, NEW.due_at, length(NEW.payload), false, NEW.destination,
        NEW.ordering_key
    WHERE NEW.ordering_key IS NOT NULL;
END;
