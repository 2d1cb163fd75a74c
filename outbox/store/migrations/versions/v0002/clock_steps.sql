-- Steps of the database's clock, in microseconds. outbox/store/recovery/clock_steps.py explains the columns.
CREATE TABLE {clock_steps} (
    n <serial>,
    at bigint NOT NULL,
    since bigint NOT NULL,
    size bigint NOT NULL,
    error bigint NOT NULL,
    resume_after text
);
