"""Keyed digests (HMACs) of content, for values that SQL must compare in an encrypted ledger.

With a plain hash, anyone who reads the database could test guesses at the content.

The digests' key is a random secret, which is stored encrypted. Changing the encryption key only
encrypts that secret again. So the digests never change, and all processes agree on them.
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
    """Make a new key for the digests, if theirs is sealed under the lost key `key_id`."""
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
    """Return the UUID to store in place of `id`, a UUID that is a plain hash of users' content.

    That is `id` itself if there is no secret, and otherwise its keyed digest. The digest is marked
    as UUID version 4, where `id` has version 8, so that SQL can tell the two apart.
    """
    if secret is None:
        return id
    return str(UUID(bytes=hmac.digest(secret, id.encode(), "sha256")[:16], version=4))
