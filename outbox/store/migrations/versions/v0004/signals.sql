-- One row for each `box.signal`. `job` is the job's id, as in `places`.
-- `value` is JSON, or NULL once it is erased. `taken_by` is the seq of the step that received it.
CREATE TABLE {signals} (
    n <serial>,
    sent_at bigint NOT NULL,
    taken_by bigint,
    id <uuid> NOT NULL,
    job <uuid> NOT NULL,
    name <name> NOT NULL,
    subject <name>,
    value text,
    CONSTRAINT [one_signal_per_id] UNIQUE (id)
);
CREATE INDEX [signals_unread] ON {signals} (job, name, n) WHERE taken_by IS NULL;
CREATE UNIQUE INDEX [signals_taken] ON {signals} (taken_by) WHERE taken_by IS NOT NULL;
CREATE INDEX [signals_of_subject] ON {signals} (subject) WHERE subject IS NOT NULL;

-- One row for each step that sleeps or waits for a signal. `step` is its seq.
-- `signal` is NULL for a sleep. `woken_at` is when a relay last queued the job for this step.
CREATE TABLE {job_waits} (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job <uuid> NOT NULL,
    has_ended boolean NOT NULL,
    signal <name>
);
CREATE INDEX [job_waits_by_time] ON {job_waits} (until) WHERE NOT has_ended;
CREATE INDEX [job_waits_by_job] ON {job_waits} (job) WHERE NOT has_ended;

CREATE INDEX [waits_by_awaited] ON {waits} (awaited);
CREATE INDEX [waits_for_calls] ON {waits} (seq) WHERE until IS NOT NULL OR awaited_state <> 'pending';

-- The seq of the call for whose approval a step last stopped: the step itself, or a call inside it.
ALTER TABLE {places} ADD COLUMN needs_approval_of bigint;
CREATE INDEX [places_by_approval] ON {places} (needs_approval_of) WHERE needs_approval_of IS NOT NULL;

-- The seq of the effect for which a relay last ran the job. Cancelling that effect ends the job.
ALTER TABLE {jobs} ADD COLUMN run_by bigint;
CREATE INDEX [jobs_by_runner] ON {jobs} (run_by) WHERE run_by IS NOT NULL;
