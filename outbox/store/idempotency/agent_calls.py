"""Records each call that a model makes of a `once_tool` tool, and which effect the call uses."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from outbox.db.keyring import keyring
from outbox.db.sql import Program, Sql, micros
from outbox.store.encryption.digests import keyed_id, read_secret


class AgentCall(NamedTuple):
    """A model's call of a tool. Several calls share a `reference` if they share an effect.

    A call's `kind` is "new" if it got an effect of its own, "repeat" if it uses an earlier call's,
    and "held" if it was not run, so that the model could first be told of earlier calls.
    """

    number: int  # counts the calls of one tool in one conversation
    call_id: str  # the model's own id
    occurrence: str  # tells apart calls to which a model gave the same id
    request: str  # what the model was answering, as the JSON of a `Request`
    arguments: str  # a digest
    kind: Literal["new", "repeat", "held"]
    reference: str  # the last part of the effect's key
    told: str | None = None  # "applied" or "failed", once the tool has returned a final outcome


_COLUMNS = ", ".join(AgentCall._fields)
_SEALED = ("occurrence", "request", "arguments")  # a reader could check guesses against these
_READ = Sql(f"""SELECT CAST(effect AS text), {_COLUMNS} FROM {{agent_calls}}
    WHERE scope = :scope ORDER BY number""")
_EXISTS = Sql("SELECT 1 FROM {effects} WHERE id = :id")
_ADD = Sql(f"""INSERT INTO {{agent_calls}} (scope, effect, created_at, {_COLUMNS})
    VALUES (:scope, :effect, {{now}}, :{", :".join(AgentCall._fields)})
    ON CONFLICT DO NOTHING RETURNING 1""")
_SET_TOLD = Sql("UPDATE {agent_calls} SET told = :told WHERE scope = :scope AND number = :number")
# A row is written just before its effect, so only an old row with no effect is left over.
# An erased effect can still be in doubt. Its rows then stay, to keep a repeat from running.
_PRUNE = Sql("""DELETE FROM {agent_calls} AS c WHERE coalesce((
    SELECT e.key = '' AND coalesce(s.state, '') IN ('succeeded', 'cancelled') FROM {effects} e
    LEFT JOIN {standings} s ON s.destination = e.destination AND s.seq = e.seq
    WHERE e.id = c.effect
), created_at < {now} - :grace)""")
_GRACE = micros(24 * 3600)


def read(scope: str) -> Program[list[AgentCall]]:
    """Return the calls in `scope`, which stands for one tool in one conversation, oldest first."""
    rows = yield _READ(scope=scope)
    return [_convert(keyring().open_text, id, AgentCall(*row)) for id, *row in rows]


def keyed_reference(reference: str, effect_id: str) -> Program[str]:
    """Return what to use as the last part of an effect's key, in place of the hash `reference`.

    In an encrypted ledger that is a keyed digest of it. Effects' keys are stored unencrypted, so a
    reader could check guesses against a plain hash. `effect_id` is the id that the effect would
    have with the plain `reference`. If that effect exists already, `reference` is returned
    unchanged, so that the call still finds the effect.
    """
    if (yield _EXISTS(id=effect_id)):
        return reference
    return keyed_id((yield from read_secret()), reference)


def add(scope: str, call: AgentCall, effect_id: str) -> Program[bool]:
    """Save a call. Returns False, and saves nothing, if `scope` has a call with its `number`."""
    sealed = _convert(keyring().seal_text, effect_id, call)
    return bool((yield _ADD(scope=scope, effect=effect_id, **sealed._asdict())))


def _convert(seal_or_open: Callable[[str, str, str], Any], id: str, call: AgentCall) -> AgentCall:
    return call._replace(**{name: seal_or_open(name, id, getattr(call, name)) for name in _SEALED})


def set_told(scope: str, number: int, told: str | None) -> Program[None]:
    """Record that the model was told "applied" or "failed" for this call. None clears that."""
    yield _SET_TOLD(scope=scope, number=number, told=told)


def prune() -> Program[None]:
    """Delete the calls whose effects have been pruned or were never made."""
    yield _PRUNE(grace=_GRACE)
