-- True if the effect was written with `approval=`. A trigger then gives it its first status.
ALTER TABLE {effects} ADD COLUMN needs_approval boolean;

-- The effects that wait for a person's decision. See store/delivery/approvals.py.
CREATE TABLE {approvals} (
    seq bigint PRIMARY KEY,
    expires_at bigint,
    destination <name> NOT NULL
);
CREATE INDEX [approvals_by_expiry] ON {approvals} (expires_at) WHERE expires_at IS NOT NULL;
