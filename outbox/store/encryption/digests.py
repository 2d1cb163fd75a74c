"""Keyed digests for values that SQL must compare, where a plain digest would let one test guesses.

The digests' key is a random secret that is stored sealed. Rotation only seals it again, so the
digests never change, and processes with different first keys agree on them.
"""

import hmac
from secrets import token_hex
from uuid import UUID

from outbox.db.keyring import TEXT_MARK, keyring
from outbox.db.sql import BEGIN, Program, Sql

_READ = Sql("SELECT value FROM {secrets} WHERE name = 'digests'")
_ADD = Sql("INSERT INTO {secrets} (name, value) VALUES ('digests', :value) ON CONFLICT DO NOTHING")
_DROP = Sql("DELETE FROM {secrets} WHERE substr(value, 1, length(CAST(:start AS text))) = :start")


def add_secret() -> Program[None]:
    """Make the digests' key, unless the ledger has one."""
    yield _ADD(value=keyring().seal_text("secret", "digests", token_hex(32)))


def replace_lost_secret(key_id: str) -> Program[None]:
    """Make a new key for the digests, if theirs is sealed under this lost encryption key."""
    yield BEGIN()
    yield _DROP(start=TEXT_MARK + key_id)
    yield from add_secret()


def read_secret() -> Program[bytes | None]:
    """Return the digests' key, or None if the ledger is not encrypted."""
    keys = keyring()
    keys.require()
    if not (rows := (yield _READ())) and keys.is_on:
        yield from add_secret()
        rows = yield _READ()
    return keys.open_text("secret", "digests", rows[0][0]).encode() if rows else None


def keyed_id(secret: bytes | None, id: str) -> str:
    """Return what to store for an id that is derived from content. A keyed one has version 4."""
    if secret is None:
        return id
    return str(UUID(bytes=hmac.digest(secret, id.encode(), "sha256")[:16], version=4))
