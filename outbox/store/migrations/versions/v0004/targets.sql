-- Where an effect is sent, if its destination chooses that at send time. `digest` is a hash of the
-- place. `attempt` is the number of the latest attempt that committed it.
CREATE TABLE {targets} (
    seq bigint PRIMARY KEY,
    attempt bigint NOT NULL,
    digest text NOT NULL
);
