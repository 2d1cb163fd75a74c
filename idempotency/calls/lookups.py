"""Runs the lookups of wrapped calls, and registers their lookups and handlers for relays."""

import asyncio
import inspect
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import cast

from idempotency.calls.policy import CallPolicy
from idempotency.serialization.results import found_to_stored
from outbox.common.threads import in_own_thread, is_async
from outbox.config.parsing import Duration
from outbox.config.policies import LookupSettings
from outbox.config.settings import Settings
from outbox.db.adapters.django_runs import ConnectionCare
from outbox.db.async_database import AsyncDatabase
from outbox.db.sql import Program, T
from outbox.db.urls import own_url
from outbox.ledger import Ledger
from outbox.model.effects import Effect, Found
from outbox.reconciler import Lookup
from outbox.recovery.reconciler import Reconciler
from outbox.store.delivery.rows import this_process

_MIN_TIMEOUT = 10.0
# A database's name and schema. The host is left out, since the application may use a pooler.
_Database = tuple[str | None, str]
_declared: dict[tuple[_Database, str], CallPolicy] = {}


def declare(ledger: Ledger, name: str, policy: CallPolicy) -> None:
    """Register a wrapped call's lookup and handlers, for a relay in this process to run."""
    if policy.lookup is not None or policy.handlers:
        _declared[(ledger.database.url.database, ledger.layout.schema), name] = policy


def move_declarations(old: Settings, new: Settings) -> None:
    """Move the registered lookups and handlers from the database in `old` to the one in `new`.

    Django's `Outbox` needs this when a test run switches to the test database.
    """
    source, target = _database_of(old), _database_of(new)
    for database, name in list(_declared):
        if database == source:
            _declared[target, name] = _declared.pop((database, name))


def declared(settings: Settings) -> dict[str, CallPolicy]:
    """Return the calls with a lookup or a handler that use the database in `settings`, by name."""
    ours = _database_of(settings)
    return {name: policy for (database, name), policy in _declared.items() if database == ours}


def describe_misplaced(settings: Settings) -> str | None:
    """Return a warning if a wrapped call's box uses another database or schema than `settings`.

    A relay with these settings would not run that call's lookup or handlers. Returns None if no
    call with a lookup or a handler is affected.
    """
    ours = declared(settings)
    for (database, name), policy in _declared.items():
        if name not in ours:
            what = "lookup" if policy.lookup else "handler"
            return (
                f"The {what} of {name} is not used: its box is on the database and schema "
                f"{database}, and the settings name {_database_of(settings)}. Make them agree."
            )
    return None


def _database_of(settings: Settings) -> _Database:
    return own_url(settings.database).database, settings.schema


def lookup_of(policy: CallPolicy, *, in_caller: bool = False) -> Lookup:
    """Adapt a wrapped call's `lookup` function to the `Lookup` object that a `Reconciler` takes.

    `in_caller` is true if the caller of `once` runs the lookup, and false if a relay does. A
    caller's lookup is exempt from the limit on Django connections, since the caller may hold one.
    """
    function, settle = policy.lookup, policy.contract.settle
    assert function is not None
    care = ConnectionCare(is_bounded=not in_caller)

    async def ask(effects: Sequence[Effect]) -> Sequence[object]:
        call = partial(function, effects[0])
        if is_async(function):
            async with care.running_async():
                answer = await cast(Awaitable[object], call())
        else:
            answer = await asyncio.wrap_future(in_own_thread(partial(care.call, call)))
        answer = await answer if inspect.isawaitable(answer) else answer
        return [Found(found_to_stored(answer.result)) if isinstance(answer, Found) else answer]

    settings = LookupSettings(
        settle=None if settle is None else Duration(settle), trust_absent=policy.trust_absent
    )
    return Lookup(ask, settings, max(policy.contract.timeout, _MIN_TIMEOUT))


async def look_up(ledger: Ledger, effect: Effect, policy: CallPolicy) -> None:
    """Ask the provider whether an effect that is in doubt was applied, and record the answer."""
    database = cast(AsyncDatabase, _AwaitedLedger(ledger))
    lookup = lookup_of(policy, in_caller=True)
    reconciler = Reconciler(database, effect.destination, policy.contract, lookup, this_process())
    await reconciler.check([effect.seq])


class _AwaitedLedger:
    """Gives a blocking `Ledger` the async `run` that the reconciler needs, by using a thread."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def run(self, program: Program[T]) -> T:
        return await asyncio.wrap_future(in_own_thread(lambda: self._ledger.run(program)))
