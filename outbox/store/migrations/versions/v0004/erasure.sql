-- One row for each `outbox erase`. It never has the subject or the key that was asked for.
-- Until the erasure has ended, `scope` lets a rerun recognise it, and `progressed_at` is the time of
-- its last progress, or NULL if it is known to have stopped.
CREATE TABLE {erasures} (
    n <serial>,
    began_at bigint NOT NULL,
    progressed_at bigint,
    ended_at bigint,
    effects bigint NOT NULL DEFAULT 0,
    actor text NOT NULL,
    reason text NOT NULL,
    filters text NOT NULL,
    scope text
);

-- Lets an erasure find a job that has no step yet.
ALTER TABLE {jobs} ADD COLUMN subject <name>;
CREATE INDEX [jobs_of_subject] ON {jobs} (subject) WHERE subject IS NOT NULL;

-- Destinations that share a retention share a mark. The scope '' stands for all destinations.
ALTER TABLE {prune_mark} ADD COLUMN scope <name> NOT NULL DEFAULT '';
CREATE UNIQUE INDEX [one_mark_per_scope] ON {prune_mark} (scope);

-- A destination's own retention, as its relay last had it. `age` is in microseconds, and NULL for
-- "forever".
CREATE TABLE {retentions} (
    destination <name> PRIMARY KEY,
    age bigint
);
