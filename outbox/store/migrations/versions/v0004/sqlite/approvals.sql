-- An older release refuses to read this status, so none of its commands can release the effect.
CREATE TRIGGER {await_approval} AFTER INSERT ON {effects} WHEN NEW.needs_approval
BEGIN
    INSERT INTO {standings} (seq, changed_at, destination, state, standing)
    VALUES (NEW.seq, NEW.created_at, NEW.destination, 'pending', '{"approval":"awaited"}');
    INSERT INTO {approvals} (seq, expires_at, destination)
    VALUES (NEW.seq, NEW.expires_at, NEW.destination);
END;
