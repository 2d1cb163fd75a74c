-- What queue_new_effect does, for an effect that goes to its tenant's queue. See tenant_queues.py.
-- No claim can run meanwhile, so a tenant that is in `arrivals` already needs no second row.
CREATE TRIGGER {queue_new_effect_of_tenant} AFTER INSERT ON {effects}
WHEN NEW.tenant IS NOT NULL AND NOT NEW.by_caller
    AND (NEW.needs_approval IS NULL OR NEW.ordering_key IS NOT NULL)
BEGIN
    UPDATE {backlog} SET seq = NEW.seq, earlier = earlier + 1, size = max(size, length(NEW.payload))
    WHERE NEW.ordering_key IS NULL AND destination = NEW.destination || ' ' || NEW.tenant
        AND ordered = false AND due_at = NEW.due_at AND seq = NEW.seq - 1
        AND NOT tried AND NEW.seq % 1024 <> 0 AND max(size, length(NEW.payload)) <= 4096;
    INSERT INTO {backlog} (due_at, seq, earlier, size, ordered, tried, ordering_key, destination)
    SELECT NEW.due_at, NEW.seq, 0, length(NEW.payload), NEW.ordering_key IS NOT NULL, false,
        NEW.ordering_key, NEW.destination || ' ' || NEW.tenant
    WHERE changes() = 0;
    INSERT INTO {lines} (place, seq, due_at, size, tried, ordering_key, destination)
    SELECT NEW.seq, NEW.seq, iif(NEW.needs_approval, NULL, NEW.due_at), length(NEW.payload),
        NEW.needs_approval IS NOT NULL, NEW.ordering_key, NEW.destination || ' ' || NEW.tenant
    WHERE NEW.ordering_key IS NOT NULL;
    INSERT INTO {arrivals} (due_at, seq, destination, tenant)
    SELECT NEW.due_at, NEW.seq, NEW.destination, NEW.tenant WHERE NOT EXISTS (
        SELECT 1 FROM {arrivals}
        WHERE destination = NEW.destination AND tenant = NEW.tenant AND due_at <= NEW.due_at
    );
END;
