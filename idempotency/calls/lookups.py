"""The lookups of wrapped calls, for their callers and for the relay."""

import asyncio
import inspect
from collections.abc import Sequence
from typing import cast

from idempotency.calls.policy import CallPolicy
from idempotency.serialization.results import found_to_stored
from outbox.common.threads import in_own_thread
from outbox.config.parsing import Duration
from outbox.config.policies import LookupSettings
from outbox.config.settings import Settings
from outbox.db.async_database import AsyncDatabase
from outbox.db.sql import Program, T
from outbox.db.urls import own_url
from outbox.ledger import Ledger
from outbox.model.effects import Effect, Found
from outbox.reconciler import Lookup
from outbox.recovery.reconciler import Reconciler
from outbox.store.delivery.rows import this_process

_LEAST_PATIENCE = 10.0
# Name and schema. The host differs where only the application goes through a pooler.
_Database = tuple[str | None, str]
_declared: dict[tuple[_Database, str], CallPolicy] = {}


def declare(ledger: Ledger, name: str, policy: CallPolicy) -> None:
    if policy.lookup is not None:
        _declared[(ledger.database.url.database, ledger.layout.schema), name] = policy


def declared(settings: Settings) -> dict[str, CallPolicy]:
    """The wrapped calls with a lookup that this process has imported for that database."""
    wanted = _database_of(settings)
    return {name: policy for (database, name), policy in _declared.items() if database == wanted}


def describe_misplaced(settings: Settings) -> str | None:
    ours = declared(settings)
    for database, name in _declared:
        if name not in ours:
            return (
                f"The lookup of {name} is not used: its box is on the database and schema "
                f"{database}, and the settings name {_database_of(settings)}. Make them agree."
            )
    return None


def _database_of(settings: Settings) -> _Database:
    return own_url(settings.database).database, settings.schema


def lookup_of(policy: CallPolicy) -> Lookup:
    function, settle = policy.lookup, policy.contract.settle
    assert function is not None

    async def ask(effects: Sequence[Effect]) -> Sequence[object]:
        if inspect.iscoroutinefunction(function):
            answer = function(effects[0])
        else:
            answer = await asyncio.wrap_future(in_own_thread(lambda: function(effects[0])))
        answer = await answer if inspect.isawaitable(answer) else answer
        return [Found(found_to_stored(answer.result)) if isinstance(answer, Found) else answer]

    settings = LookupSettings(
        settle=None if settle is None else Duration(settle), trust_absent=policy.trust_absent
    )
    return Lookup(ask, settings, max(policy.contract.timeout, _LEAST_PATIENCE))


async def look_up(ledger: Ledger, effect: Effect, policy: CallPolicy) -> None:
    database = cast(AsyncDatabase, _InThreads(ledger))
    lookup = lookup_of(policy)
    reconciler = Reconciler(database, effect.destination, policy.contract, lookup, this_process())
    await reconciler.check([effect.seq])


class _InThreads:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def run(self, program: Program[T]) -> T:
        return await asyncio.wrap_future(in_own_thread(lambda: self._ledger.run(program)))
