"""Writes intents as effects in the application's transaction, and checks repeated keys."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from outbox.db.adapters.psycopg import STREAM
from outbox.db.dialects import Capability
from outbox.db.failures import is_from_database
from outbox.db.keyring import keyring
from outbox.db.sql import Layout, Program, Rows, Sql, Step
from outbox.errors import PayloadMismatch
from outbox.model.intents import (
    CheckedIntent,
    CheckedIntents,
    EffectRow,
    Receipt,
    check_same_tenant,
)
from outbox.model.states import State
from outbox.store.delivery.inserts import Origin, insert
from outbox.store.delivery.reading import states_of
from outbox.store.delivery.sealing import open_fingerprint, open_payload, seal_row

_CHUNK_ROWS = 5000
_CHUNK_BYTES = 32 * 2**20
# A list that is sent through a pipeline starts with a small chunk, since the server is idle until
# that arrives. Later chunks stay modest, since we are idle while the server writes the last.
_FIRST_STREAMED = 64
_MOST_STREAMED = 400
_LONG_LIST = 150

_EXISTING = Sql(
    """SELECT CAST(e.id AS text), e.fingerprint, e.seq, e.tenant
    FROM {ids} {probe: {effects} e; e.id = ids.id}""",
    ids="id uuid",
)
_PAYLOAD = Sql("SELECT payload, is_json FROM {effects} WHERE seq = :seq")
_SAVEPOINT = Sql("SAVEPOINT outbox_enqueue")
_UNDO = Sql("ROLLBACK TO SAVEPOINT outbox_enqueue")
_RELEASE = Sql("RELEASE SAVEPOINT outbox_enqueue")


def enqueue(
    layout: Layout,
    destination: str,
    intents: CheckedIntents,
    origin: Origin,
) -> Program[list[Receipt]]:
    """Write all intents and return their receipts. If this raises, none of them is written."""
    checked: list[CheckedIntent] = []
    # A pipeline calls `rows` while this program is suspended, when `keyring()` would have no keys.
    keys = keyring()

    def rows(start: int, end: int) -> list[EffectRow]:
        checked.extend(islice(intents.each, max(0, end - len(checked))))
        chosen = [intent.row for intent in checked[start:end]]
        return [seal_row(keys, row) for row in chosen] if keys.is_on else chosen

    def write(chunk: Sequence[EffectRow]) -> Step:
        return insert(layout, destination, chunk, origin)

    undoable = intents.length > 1
    if undoable:
        yield _SAVEPOINT()
    added: list[str] = []
    written = 0
    try:
        if layout.supports(Capability.ARRAYS) and intents.length >= _LONG_LIST:
            written = yield from _stream(rows, write, added)
        rest = rows(written, intents.length)
        for chunk in (rest,) if len(rest) == 1 else _chunks(rest):
            added += _new_ids(chunk, (yield write(chunk)))
        if len(added) == len(checked):
            receipts = [Receipt(intent.row.id) for intent in checked]
        else:
            receipts = yield from _check_repeats(destination, checked, set(added))
    except GeneratorExit:
        raise
    except BaseException as error:  # a signal or a cancellation too
        # If the database's own error has aborted the transaction, we must not revive it.
        aborts = layout.supports(Capability.ERRORS_ABORT_TRANSACTIONS)
        if undoable and not (aborts and is_from_database(error)):
            with suppress(Exception):  # a full disk takes the whole transaction, savepoint and all
                yield _UNDO()
                yield _RELEASE()
        raise
    if undoable:
        yield _RELEASE()
    return receipts


def _stream(
    rows: Callable[[int, int], list[EffectRow]],
    write: Callable[[Sequence[EffectRow]], Step],
    added: list[str],
) -> Program[int]:
    """Insert a list in chunks through a pipeline, and return how many rows were sent.

    `rows(start, stop)` encodes a chunk while the server writes the one before, and `write` builds
    its INSERT. The ids of new effects are appended to `added`. This stops at a chunk that needs a
    different INSERT, and sends nothing on a driver with no pipeline. The caller sends the rest.
    """
    chunks: list[Sequence[EffectRow]] = []

    def steps() -> Iterator[Step]:
        start, size, first = 0, _FIRST_STREAMED, None
        while len(chunk := next(_chunks(rows(start, start + size)), ())) > 1:
            statement, parameters = write(chunk)
            if statement is not (first := first or statement):
                return
            chunks.append(chunk)
            yield statement, parameters
            start, size = start + len(chunk), min(size * 3 // 2, _MOST_STREAMED)

    results = yield STREAM(steps=steps())
    for chunk, result in zip(chunks, results, strict=True):
        added += _new_ids(chunk, [result])
    return sum(map(len, chunks))


def _new_ids(chunk: Sequence[EffectRow], result: Rows) -> list[str]:
    """Return the ids of the effects in `chunk` that were new, given their INSERT's `result`.

    To save space, the INSERT returns NULL in place of the ids if all were new.
    """
    if result and result[0][0] is None:
        return [row.id for row in chunk]
    return [id for ids, *_ in result for id in ids.split()]


def _chunks(rows: Sequence[EffectRow]) -> Iterator[Sequence[EffectRow]]:
    """Split the rows into lists that are small enough for one INSERT each."""
    start = size = 0
    for end, row in enumerate(rows, 1):
        size += len(row.payload)
        if end == len(rows) or end - start == _CHUNK_ROWS or size >= _CHUNK_BYTES:
            yield rows[start:end]
            start, size = end, 0


def _check_repeats(
    destination: str, checked: Sequence[CheckedIntent], added: set[str]
) -> Program[list[Receipt]]:
    """Return the receipts for intents of which some repeat an existing key.

    `added` has the ids that were new. Raises PayloadMismatch if a repeat's content differs.
    """
    rows = [intent.row for intent in checked]
    created = []
    for row in rows:
        created.append(row.id in added)
        added.discard(row.id)  # a repeat within the batch created nothing
    # A statement of its own: the insert can collide with a row that its snapshot does not show.
    repeats = {row.id for row, new in zip(rows, created, strict=True) if not new}
    existing = {
        id: (bytes(fingerprint), seq, tenant)
        for id, fingerprint, seq, tenant in (yield _EXISTING(ids=[*repeats]))
    }
    states = yield from states_of(destination, [seq for _, seq, _ in existing.values()])
    receipts = []
    for row, new, intent in zip(rows, created, checked, strict=True):
        if new:
            receipts.append(Receipt(row.id))
            continue
        fingerprint, seq, tenant = existing[row.id]
        # An effect that `outbox audit --adopt` added has no fingerprint, and matches any payload.
        if fingerprint:
            check_same_tenant(destination, row.key, tenant, row.tenant)
        if fingerprint and not intent.keep and not (yield from _is_same(intent, seq, fingerprint)):
            raise PayloadMismatch(
                f"{destination} already has an effect with the key {row.key!r} and another "
                "payload, params or ordering_key. Nothing was enqueued. Give a new operation a "
                'new key, or pass on_mismatch="keep" to let the first stand.'
            )
        receipts.append(Receipt(row.id, False, states.get(seq, State.PENDING)))
    return receipts


def _is_same(intent: CheckedIntent, seq: int, stored_fingerprint: bytes) -> Program[bool]:
    """Whether the effect with this seq and fingerprint has the same content as the intent."""
    id = intent.row.id
    if (fingerprint := open_fingerprint(id, stored_fingerprint)) == intent.row.fingerprint:
        return True
    [(payload, is_json)] = yield _PAYLOAD(seq=seq)
    return intent.repeats(fingerprint, open_payload(id, bytes(payload), is_json)[0])
