"""The table `encryption_keys`, which lists the ids of the keys that stored content may need.

A ledger with any row there is encrypted. A process that has none of the listed keys may write no
content.
"""

from typing import NamedTuple

from outbox.db.keyring import keyring
from outbox.db.sql import Program, Sql

_ALL = Sql("""SELECT id, missed_by, {now} - missed_at FROM {encryption_keys}
    ORDER BY added_at DESC, id""")
_ADD = Sql(
    "INSERT INTO {encryption_keys} (id, added_at) VALUES (:id, {now}) ON CONFLICT DO NOTHING"
)
_MISS = Sql("""INSERT INTO {encryption_keys} (id, added_at, missed_at, missed_by)
    VALUES (:id, {now}, {now}, :relay)
    ON CONFLICT (id) DO UPDATE
    SET missed_at = excluded.missed_at, missed_by = excluded.missed_by""")
_FORGET_MISS = Sql("UPDATE {encryption_keys} SET missed_at = NULL, missed_by = NULL WHERE id = :id")
_KEEP_ONLY = Sql("DELETE FROM {encryption_keys} WHERE id <> :id")


class LedgerKey(NamedTuple):
    id: str
    missed_by: str | None  # the latest relay that could not decrypt an effect under this key
    missed_ago: float | None  # in seconds


def read() -> Program[list[LedgerKey]]:
    """Return the keys, the newest first."""
    return [LedgerKey(id, relay, ago and ago / 1e6) for id, relay, ago in (yield _ALL())]


def ids() -> Program[tuple[str, ...]]:
    return tuple(key.id for key in (yield from read()))


def add_own() -> Program[None]:
    """Add the id of the key that this process encrypts with to `encryption_keys`, if it is missing.

    For each key that this process has, this also clears the record that a relay lacked it (see
    `note_missed`). Raises EncryptionError if the ledger is encrypted and this process has none of
    the ledger's keys.
    """
    keys = keyring()
    keys.require()
    known = {key.id: key for key in (yield from read())}
    if keys.ids and keys.ids[0] not in known:
        yield _ADD(id=keys.ids[0])
    for id in keys.ids:
        if id in known and known[id].missed_by:  # a relay that still lacks it will say so again
            yield _FORGET_MISS(id=id)


def note_missed(id: str, relay: str) -> Program[None]:
    """Record for `outbox doctor` that a relay could not decrypt an effect under this key."""
    yield _MISS(id=id, relay=relay)


def forget_others() -> Program[None]:
    """Remove every key from the list but the one that this process encrypts with."""
    yield _KEEP_ONLY(id=keyring().ids[0])
