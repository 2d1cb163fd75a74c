-- Tenants that have queued effects, and when each is served next. See tenant_turns.py.
CREATE TABLE {tenants} (
    due_at bigint NOT NULL,
    turn_at bigint,
    next_permit_at bigint NOT NULL DEFAULT 0,
    lagging boolean NOT NULL DEFAULT false,
    destination <name> NOT NULL,
    tenant <name> NOT NULL,
    PRIMARY KEY (tenant, destination)
) <churning>;
-- Neither index can serve the other's queries. A plan made while the table was tiny would use
-- either one, and then read all of a destination's tenants.
CREATE INDEX [tenants_in_turn] ON {tenants} (destination, lagging, turn_at)
    WHERE turn_at IS NOT NULL;

-- Notes that a tenant's queue has new rows. Writers only add here, so they share no row.
CREATE TABLE {arrivals} (
    due_at bigint NOT NULL,
    seq bigint NOT NULL,
    destination <name> NOT NULL,
    tenant <name> NOT NULL,
    PRIMARY KEY (destination, tenant, due_at, seq)
) <churning>;
