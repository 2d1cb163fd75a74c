"""The statements that keep revisions, which `outbox.model.revisions` explains.

A relay can freeze, lose its claim, and wake up to store a revision that it has read since. That
must not replace the one that a later attempt has sent, so every write checks the attempt's number.
"""

import msgspec

from outbox.db.sql import BEGIN, Program, Sql
from outbox.model.effects import Effect
from outbox.model.revisions import Revision
from outbox.store.delivery import content
from outbox.store.delivery.rows import to_json

_DURABLY = Sql("SELECT {durably}")
_TAKE_UP = Sql(
    """UPDATE {revisions} SET attempt = CASE WHEN attempt < :attempt THEN :attempt ELSE attempt END
    WHERE id = :id RETURNING revision"""
)
_STORE = Sql(
    """INSERT INTO {revisions} AS kept (id, seq, attempt, revision)
    VALUES (:id, :seq, :attempt, :revision)
    ON CONFLICT (id) DO UPDATE
    SET seq = excluded.seq, attempt = excluded.attempt, revision = excluded.revision
    WHERE kept.attempt <= excluded.attempt
    RETURNING revision"""
)


def take_up(effect: Effect) -> Program[Revision | None]:
    """Return the effect's stored revision, if any, and keep earlier attempts from replacing it."""
    yield BEGIN()
    yield _DURABLY()
    rows = yield _TAKE_UP(id=effect.id_text, attempt=effect.attempts)
    return msgspec.json.decode(rows[0][0]) if rows else None


def store(effect: Effect, revision: Revision) -> Program[Revision | None]:
    """Store and return a revision, or None if the effect is erased or a later attempt has it."""
    yield BEGIN()
    if (yield from content.is_removed(effect.id_text)):
        return None
    yield _DURABLY()
    rows = yield _STORE(
        id=effect.id_text, seq=effect.seq, attempt=effect.attempts, revision=to_json(revision)
    )
    return revision if rows else None
