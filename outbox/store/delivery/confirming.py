"""Stores the confirmations that `box.confirm` is given, and later applies them to their effects.

`evidence.py` explains why these are two steps.
"""

from collections.abc import Collection

from msgspec.structs import replace

from outbox.db.keyring import keyring
from outbox.db.sql import COMMIT, Program, Sql
from outbox.model import rules
from outbox.model.effects import Effect
from outbox.model.states import State
from outbox.store.delivery import evidence, reading
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.evidence import ConfirmedEffect, Evidence
from outbox.store.delivery.rows import this_process

_BEGIN_AND_TELL_IF_STALE = Sql("{evidence.begin_and_tell_if_stale}")
_FIND = Sql("SELECT seq, destination, by_caller FROM {effects} WHERE id = :id")


def confirm(id: str, result: str | None) -> Program[bool | None]:
    """Store a confirmation in the application's transaction, and return whether the effect exists.

    Returns None if the transaction does not see the effect, but reads from a snapshot that may be
    too old. Then run `find` on another connection, and pass what it finds to `add`.
    """
    may_be_stale = any(stale for (stale,) in (yield _BEGIN_AND_TELL_IF_STALE()))
    if found := (yield from find(id)):
        return (yield from add(*found, result))
    return None if may_be_stale else False


def find(id: str) -> Program[tuple[ConfirmedEffect, State] | None]:
    """Return the effect with this id and its current state, or None if there is no such effect."""
    for seq, destination, by_caller in (yield _FIND(id=id)):
        state = (yield from reading.states_of(destination, [seq])).get(seq, State.PENDING)
        return ConfirmedEffect(seq, id, destination, bool(by_caller), state is State.PENDING), state
    return None


def add(effect: ConfirmedEffect, state: State, result: str | None) -> Program[bool]:
    """Store a confirmation of the effect, unless its `state` is already succeeded.

    Always returns True, which is `confirm`'s answer for an effect that exists.
    """
    if state is not State.SUCCEEDED:
        yield from evidence.add(effect, this_process(), result)
    return True


def apply_all() -> Program[bool]:
    """Apply a batch of stored confirmations to their effects. Returns whether more may be left."""
    waiting, is_cut = yield from evidence.waiting()
    for destination, seqs in waiting.items():
        yield from _apply(destination, seqs)
    return is_cut


def apply_to(effect: Effect) -> Program[bool]:
    """Apply any stored confirmation of this effect to it. Returns whether there was one."""
    if found := (yield from evidence.by_id([effect.id_text])):
        yield from _apply(effect.destination, [effect.seq])
    return bool(found)


def _apply(destination: str, seqs: Collection[int]) -> Program[None]:
    change = yield from begin_change(destination, seqs)  # every change applies evidence first
    yield from change.save()
    yield COMMIT()  # never hold two destinations' locks


def get(destination: str, id: str) -> Program[Effect | None]:
    """Read an effect, and show it as succeeded if it has a confirmation that is not applied yet."""
    found = yield from evidence.by_id([id])  # first: it may be applied and deleted at any moment
    effect = yield from reading.get(destination, id)
    return effect and with_evidence(effect, found.get(id))


def with_evidence(effect: Effect, found: Evidence | None) -> Effect:
    """Return the effect as it will be once the confirmation `found`, if any, is applied."""
    if found is None or effect.state is State.SUCCEEDED:
        return effect
    status, result = rules.after_found(effect.status), None if effect.pruned else found.result
    result = keyring().open_text("result", found.id, result)
    return replace(effect, state=status.state, status=status, result_json=result)
