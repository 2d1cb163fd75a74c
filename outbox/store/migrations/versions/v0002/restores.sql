-- Each relay or caller leaves a mark with every claim, and removes its earlier ones. If it later
-- misses a mark, the database has gone back in time. See outbox/store/delivery/marks.py.
CREATE TABLE {marks} (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) <churning>;

-- From when a destination is held, while a restore is open.
ALTER TABLE {destinations} ADD COLUMN held_from bigint;

-- The namespace that a copy had before `outbox detach`.
ALTER TABLE {restores} ADD COLUMN detached_from text;
