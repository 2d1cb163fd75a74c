-- The ids of the keys that content may be encrypted with. It is empty unless the ledger is
-- encrypted. missed_by is the latest relay that could not decrypt an effect under the key.
CREATE TABLE {encryption_keys} (
    id <name> PRIMARY KEY,
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);

-- Random values that are stored encrypted. See store/encryption/digests.py.
CREATE TABLE {secrets} (
    name <name> PRIMARY KEY,
    value text NOT NULL
);
