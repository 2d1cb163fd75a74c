-- A success at the first attempt never enters this index.
CREATE INDEX [standings_by_state] ON {standings} (state, destination, seq)
    WHERE state <> 'succeeded';

-- Every pause and resume. destinations.paused has the outcome.
CREATE TABLE {pauses} (
    n <serial>,
    at bigint NOT NULL,
    paused boolean NOT NULL,
    destination <name> NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL
);

-- Every effect up to this one is pruned, or in passed_over.
CREATE TABLE {prune_mark} (
    seq bigint NOT NULL,
    created_at bigint NOT NULL
);
INSERT INTO {prune_mark} (seq, created_at) VALUES (0, 0);

CREATE TABLE {passed_over} (
    seq bigint PRIMARY KEY,
    open_at bigint NOT NULL
);
CREATE INDEX [passed_over_by_age] ON {passed_over} (open_at, seq);
