"""Reads the effects that callers of `box.wait` are waiting for."""

from collections.abc import Collection

from outbox.db.sql import BEGIN_READ, Program, Sql
from outbox.model.effects import Effect
from outbox.model.states import State
from outbox.store.delivery import evidence, reading
from outbox.store.delivery.confirming import with_evidence

IN_PROGRESS = frozenset({State.PENDING, State.RUNNING})

_SEQS = Sql("SELECT e.seq FROM {ids} {probe: {effects} e; e.id = ids.id}", ids="id uuid")


def read(
    destination: str, ids: Collection[str], known: Collection[Effect]
) -> Program[dict[str, Effect]]:
    """Load the effects that callers of `box.wait` are waiting for, and return them by id.

    The effects with these `ids` have not been read yet, and are loaded if they exist. `known` has
    effects that were pending or running when last read. Since payloads may be large, such an effect
    is loaded and returned only once it has left those states or has evidence.
    """
    confirmed = yield from evidence.by_id([*ids, *(effect.id_text for effect in known)])
    seqs = [seq for (seq,) in (yield _SEQS(ids=list(ids)))] if ids else []
    if known:
        states = yield from reading.states_of(destination, [effect.seq for effect in known])
        for effect in known:
            if states.get(effect.seq) not in IN_PROGRESS or effect.id_text in confirmed:
                seqs.append(effect.seq)
    if not seqs:
        return {}
    yield BEGIN_READ()
    effects = yield from reading.load_effects(destination, seqs)
    return {e.id_text: with_evidence(e, confirmed.get(e.id_text)) for e in effects}
