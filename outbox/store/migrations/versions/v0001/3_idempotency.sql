CREATE TABLE {rejections} (
    seq bigint PRIMARY KEY,
    error text NOT NULL
);

CREATE TABLE {places} (
    job <uuid> NOT NULL,
    effect <uuid> NOT NULL,
    number integer NOT NULL,
    is_step boolean NOT NULL,
    destination <name> NOT NULL,
    mismatch text,
    PRIMARY KEY (job, number),
    CONSTRAINT [one_place_per_effect] UNIQUE (effect)
);
CREATE INDEX [places_mismatched] ON {places} (job) WHERE mismatch IS NOT NULL;

CREATE TABLE {jobs} (
    id <uuid> PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name <name> NOT NULL,
    key <name> NOT NULL
);
CREATE INDEX [jobs_unfinished] ON {jobs} (touched_at) WHERE NOT finished;

CREATE TABLE {waits} (
    seq bigint PRIMARY KEY,
    awaited bigint NOT NULL,
    until bigint,
    destination <name> NOT NULL,
    awaited_state <name> NOT NULL
);

CREATE TABLE {inbox} (
    accepted_at bigint NOT NULL,
    consumer <name> NOT NULL,
    message <name> NOT NULL,
    PRIMARY KEY (consumer, message)
);
