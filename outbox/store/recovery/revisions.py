"""Stores the revision of a document that each revision-checked write is sent with.

`outbox.model.revisions` explains such writes. A relay can freeze, lose its claim, and wake up to
store a revision that it has just read. That must not replace the revision that a later attempt has
sent, so every statement here checks the attempt's number.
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
    """Return the revision that an earlier attempt stored for the effect, or None.

    The stored row also gets the current attempt's number, so that an earlier attempt which is still
    running can no longer replace the revision.
    """
    yield BEGIN()
    yield _DURABLY()
    rows = yield _TAKE_UP(id=effect.id_text, attempt=effect.attempts)
    return msgspec.json.decode(rows[0][0]) if rows else None


def store(effect: Effect, revision: Revision) -> Program[Revision | None]:
    """Store the revision that the effect's current attempt is to send, and return it.

    Returns None, and stores nothing, if the effect is erased or a later attempt has taken over.
    """
    yield BEGIN()
    if (yield from content.is_removed(effect.id_text)):
        return None
    yield _DURABLY()
    rows = yield _STORE(
        id=effect.id_text, seq=effect.seq, attempt=effect.attempts, revision=to_json(revision)
    )
    return revision if rows else None
