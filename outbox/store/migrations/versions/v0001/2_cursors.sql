CREATE TABLE {cursors} (
    name <name> NOT NULL,
    part <name> NOT NULL,
    source text NOT NULL,
    position_schema text NOT NULL,
    position text NOT NULL,
    generation bigint NOT NULL,
    step bigint NOT NULL,
    run bigint NOT NULL,
    committed_run bigint,
    advanced_at bigint,
    PRIMARY KEY (name, part)
);

CREATE TABLE {cursor_runs} (
    run bigint PRIMARY KEY,
    name <name> NOT NULL,
    part <name> NOT NULL,
    generation bigint NOT NULL,
    holder text NOT NULL,
    start_position text NOT NULL,
    started_at bigint NOT NULL,
    ended_at bigint
);
