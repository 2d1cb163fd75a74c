-- An advance only locks this row. committed_run and advanced_at are as of the last takeover.
CREATE TABLE {cursors} (
    id <serial>,
    generation bigint NOT NULL,
    run bigint,
    committed_run bigint,
    advanced_at bigint,
    stalled_after bigint,
    name <name> NOT NULL,
    part <name> NOT NULL,
    source text NOT NULL,
    position_schema text NOT NULL,
    CONSTRAINT [one_cursor_per_partition] UNIQUE (name, part)
);

-- The highest step is the position. Appending leaves no dead rows for an old snapshot to pin.
CREATE TABLE {cursor_steps} (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) <churning>;

CREATE TABLE {cursor_runs} (
    run bigint PRIMARY KEY,
    cursor_id bigint NOT NULL,
    generation bigint NOT NULL,
    start_step bigint NOT NULL,
    started_at bigint NOT NULL,
    alive_until bigint NOT NULL,
    advanced_at bigint,
    ended_at bigint,
    ending text,
    holder text NOT NULL
);
CREATE INDEX [runs_of_cursor] ON {cursor_runs} (cursor_id, start_step, generation);

-- The lineage, which is never pruned.
CREATE TABLE {cursor_changes} (
    cursor_id bigint NOT NULL,
    generation bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    change text NOT NULL,
    PRIMARY KEY (cursor_id, generation)
);

CREATE INDEX [effects_of_run] ON {effects} (run, run_step) WHERE run IS NOT NULL;
CREATE INDEX [standings_unsettled] ON {standings} (seq)
    WHERE state NOT IN ('succeeded', 'pending', 'cancelled', 'abandoned');
