"""type = "python": a function, sync or async, that is given the Effect."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from outbox.contracts import LookupSettings
from outbox.effects import CantTell, Effect
from outbox.endings import APPLIED, outcome_of_error
from outbox.parsing import Duration, Importable
from outbox.reconciler import Lookup
from outbox.states import Ending, Outcome
from outbox.store.outcomes import GIVEN_BACK
from relay.attempts import Attempt
from relay.destinations.base import Destination, DestinationSettings
from relay.destinations.threads import Threads

_NOT_STARTED = object()


class PythonLookupSettings(LookupSettings, frozen=True, kw_only=True):
    call: Importable
    batch: Annotated[int, Meta(ge=1, le=10_000)] | None = None


class PythonSettings(DestinationSettings, frozen=True, kw_only=True):
    call: Importable
    timeout: Duration = Duration(30)
    not_applied: tuple[Importable, ...] = ()
    rejected: tuple[Importable, ...] = ()
    lookup: PythonLookupSettings | None = None


class PythonDestination(Destination):
    Settings = PythonSettings

    def __init__(self, settings: PythonSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._call = _function(settings.call, "call")
        self._is_async = inspect.iscoroutinefunction(self._call)
        self._not_applied = _error_types(settings.not_applied, "not_applied")
        self._rejected = _error_types(settings.rejected, "rejected")
        self._threads = Threads(settings.concurrency)
        self._lookup_threads = Threads(settings.concurrency)
        if lookup := settings.lookup:
            ask = partial(self._ask, _function(lookup.call, "lookup.call"), bool(lookup.batch))
            self.lookup = Lookup(
                ask, lookup, settings.timeout, lookup.batch or 1, settings.concurrency
            )

    @property
    def target(self) -> str:
        call = self._call.func if isinstance(self._call, partial) else self._call
        named = call if hasattr(call, "__qualname__") else type(call)
        return f"python {named.__module__}:{named.__qualname__}"

    async def send(self, attempt: Attempt) -> Outcome:
        try:
            if self._is_async:
                result = await self._call(attempt.effect)
            elif (result := await self._call_in_thread(attempt)) is _NOT_STARTED:
                return GIVEN_BACK
        except Exception as error:
            return outcome_of_error(error, self._not_applied, self._rejected)
        return APPLIED if result is None else Outcome(Ending.APPLIED, result=result)

    async def close(self) -> None:
        self._threads.close()
        self._lookup_threads.close()

    async def _call_in_thread(self, attempt: Attempt) -> Any:
        ending = self._threads.submit(
            lambda: self._call(attempt.effect) if attempt.may_start() else _NOT_STARTED
        )
        try:
            return await _unwrap(await asyncio.shield(ending))
        except asyncio.CancelledError:
            if ending.done() and inspect.isawaitable(ending.result()[0]):
                raise
            # A timeout does not stop a thread, so the attempt lasts as long as it does.
            return await _unwrap(await ending)

    async def _ask(
        self, call: Callable[[Any], Any], batch: bool, effects: Sequence[Effect]
    ) -> Sequence[object]:
        question = list(effects) if batch else effects[0]
        if inspect.iscoroutinefunction(call):
            answer = await call(question)
        else:
            answer = await _unwrap(await self._lookup_threads.submit(partial(call, question)))
        if not batch:
            return [answer]
        if isinstance(answer, Mapping):
            unanswered = CantTell("its answer has no entry for this effect's id.")
            return [answer.get(e.id, answer.get(e.id_text, unanswered)) for e in effects]
        return list(answer)


async def _unwrap(ending: tuple[Any, BaseException | None]) -> Any:
    result, error = ending
    if error is not None:
        raise error
    # A plain function can wrap an async one, and until that is awaited nothing has happened.
    return await result if inspect.isawaitable(result) else result


def _function(given: Importable, name: str) -> Callable[[Any], Any]:
    call: Callable[[Any], Any] = given.value
    if not callable(call) or inspect.isgeneratorfunction(call) or inspect.isasyncgenfunction(call):
        raise ValueError(f"{name} is not a function that runs when called. Name a def or async def")
    try:
        inspect.signature(call).bind(None)
    except TypeError:
        raise ValueError(f"{name} must take one argument, as in def send(effect)") from None
    except ValueError:  # some built-ins have no signature
        pass
    return call


def _error_types(given: Sequence[Importable], name: str) -> tuple[type[Exception], ...]:
    for each in given:
        if not (isinstance(each.value, type) and issubclass(each.value, Exception)):
            raise ValueError(f"{name} lists {each.value!r:.80}. List exception classes")
    return tuple(each.value for each in given)
