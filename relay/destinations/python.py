"""type = "python": sends an effect by calling the user's function, sync or async."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from idempotency.calls.performing import GUARDED
from idempotency.jobs.stopping import suspend_for_approval
from outbox.audit.listings import Listing
from outbox.common.redaction import describe_error
from outbox.common.stopping import relayed_run
from outbox.common.threads import NoThread, ThreadPool, is_async
from outbox.config.parsing import Duration, Importable
from outbox.config.policies import LookupSettings
from outbox.db.adapters import django
from outbox.db.adapters.django_runs import AllBusy, ConnectionCare, NotStarted
from outbox.errors import AwaitingApproval
from outbox.model.effects import CantTell, Effect
from outbox.model.outcomes import APPLIED, GIVEN_BACK, outcome_of_error
from outbox.model.states import Ending, Outcome
from outbox.reconciler import Lookup
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.base import BatchSettings, Destination
from relay.destinations.batch import Batch
from relay.destinations.python_batches import outcome_of_raise, outcomes_of_list
from relay.destinations.python_jobs import HOW_TO_RESUME, BatchRun, DestinationJobs, RelayedRun

_STILL_RUNNING = Outcome(Ending.OVERDUE, "the call was still running when its relay stopped")
_MAX_CONNECTION_WAIT = 5.0
_SPARE_LOOKUP_THREADS = 64  # for lookups that hang on after their timeout


class PythonLookupSettings(LookupSettings, frozen=True, kw_only=True):
    call: Importable
    batch: Annotated[int, Meta(ge=1, le=10_000)] | None = None


class PythonSettings(BatchSettings, frozen=True, kw_only=True):
    call: Importable
    timeout: Duration = Duration(30)
    not_applied: tuple[Importable, ...] = ()
    rejected: tuple[Importable, ...] = ()
    lookup: PythonLookupSettings | None = None
    listing: Importable | None = None
    health: Importable | None = None


class PythonDestination(Destination):
    Settings = PythonSettings
    has_spare_calls = True
    listing: Listing | None = None

    def __init__(self, settings: PythonSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._call = _checked_function(settings.call.value, "call")
        self._is_async = is_async(self._call)
        self.jobs = DestinationJobs(settings.dedupes_for)
        self._care, self._reader_care = ConnectionCare(), ConnectionCare()
        # The wait for a Django connection must end well before the timeout would cause doubt.
        self._connection_wait = min(settings.timeout / 2, _MAX_CONNECTION_WAIT)
        self._not_applied = _error_types(settings.not_applied, "not_applied")
        self._rejected = _error_types(settings.rejected, "rejected")
        self._threads = ThreadPool(self.max_calls)
        self._lookup_threads = ThreadPool(settings.concurrency + _SPARE_LOOKUP_THREADS)
        if lookup := settings.lookup:
            find = _checked_function(lookup.call.value, "lookup.call")
            ask = partial(self._look_up, find, bool(lookup.batch))
            self.lookup = Lookup(
                ask, lookup, settings.timeout, lookup.batch or 1, settings.concurrency
            )
        if listing := settings.listing:
            self.listing = listing.value
            _check_arguments(listing.value, "listing", "def list_all(since)")
        self._health = None
        if health := settings.health:
            self._health = _checked_function(health.value, "health", "def is_up()", arguments=0)

    @property
    def target(self) -> str:
        call = self._call.func if isinstance(self._call, partial) else self._call
        named = call if hasattr(call, "__qualname__") else type(call)
        return f"python {named.__module__}:{named.__qualname__}"

    async def send(self, attempt: Attempt) -> Outcome:
        run = RelayedRun(attempt, self.jobs)
        token = relayed_run.set(run)
        try:
            if self._is_async and not django.is_loaded():
                result = await self._call(attempt.effect)
            else:
                result = await self._call_with_connections(attempt.effect, attempt)
                if result is GIVEN_BACK or result is _STILL_RUNNING:
                    return result
            if result is None:
                outcome = APPLIED
            else:
                outcome = Outcome(Ending.APPLIED, result=await _awaited(result))
        except asyncio.CancelledError:
            raise
        except (NoThread, NotStarted) as error:
            return not_sent(error)
        except BaseException as error:  # SystemExit too: one effect must not end the relay
            outcome = run.outcome_of_erasure(error) or self._outcome_of(error)
            # A job's steps suspend the job themselves while they await approval. So for a resumable
            # job, this error comes from a `once` call outside any step.
            if isinstance(error, AwaitingApproval) and not suspend_for_approval(run, error):
                advice = f"{HOW_TO_RESUME} to have a relay go on after the decision."
                outcome = replace(outcome, detail=f"{outcome.detail} {advice}")
        finally:
            run.has_returned = True
            if under_way := self.jobs.under_way:
                under_way.discard(run)
            relayed_run.reset(token)
        # If the job was suspended, its remaining steps have not run, even if the function caught
        # JobSuspended and returned normally.
        return await run.suspended_outcome() if run.suspension else outcome

    async def send_batch(self, batch: Batch) -> None:
        effects = [attempt.effect for attempt in batch.attempts]
        token = relayed_run.set(BatchRun())
        try:
            results = await _awaited(await self._call_with_connections(effects, batch))
        except asyncio.CancelledError:
            raise
        except (NoThread, NotStarted) as error:
            batch.report(not_sent(error))
        except BaseException as error:
            batch.report(outcome_of_raise(self._outcome_of(error), len(batch.attempts)))
        else:
            if results is GIVEN_BACK or results is _STILL_RUNNING:
                batch.report(results)
            else:
                batch.report_each(outcomes_of_list(results, effects, batch, self._outcome_of))
        finally:
            relayed_run.reset(token)

    def _outcome_of(self, error: BaseException) -> Outcome:
        return outcome_of_error(error, self._not_applied, self._rejected)

    async def is_healthy(self) -> bool:
        if self._health is None:
            return True
        try:
            answer = await self._call_lookup_or_health(self._health)
            # A check such as `client.ping()` returns nothing, and raises if the provider is down.
            return answer is None or bool(answer)
        except (Exception, SystemExit):
            return False

    async def close(self) -> None:
        self._threads.close()
        self._lookup_threads.close()

    async def _call_with_connections(self, argument: object, attempt: Attempt | Batch) -> Any:
        """Call the user's function with `argument`, and return what it returns.

        If the application uses Django, this first waits for a database connection. It returns
        GIVEN_BACK without calling the function if no connection comes free, if the claim's lease
        may have lapsed, or if the attempt's `start_by` time has passed.
        """
        has_started = False

        def start() -> Any:
            nonlocal has_started
            if not attempt.may_start():
                return GIVEN_BACK
            attempt.restart_timeout()
            has_started = True
            return self._call(argument)

        waiting = self._connection_wait, attempt.restart_timeout
        try:
            if not self._is_async:
                return await self._in_thread(partial(self._care.call, start, *waiting))
            async with self._care.running_async(*waiting):
                return await _awaited(start())
        except (AllBusy, asyncio.CancelledError):
            if has_started:
                raise
            return GIVEN_BACK

    async def _in_thread(self, function: Callable[[], Any]) -> Any:
        call = self._threads.submit(function)
        # A timeout does not stop a thread, so the attempt outlasts the first cancellation.
        with suppress(asyncio.CancelledError):
            await asyncio.shield(call)
        try:
            await call
        except asyncio.CancelledError:  # the relay stops: nobody will see this thread end
            return _STILL_RUNNING
        return _unwrap(call.result())

    async def _look_up(
        self, call: Callable[[Any], Any], batch: bool, effects: Sequence[Effect]
    ) -> Sequence[object]:
        try:
            answer = await self._call_lookup_or_health(call, list(effects) if batch else effects[0])
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            return [CantTell(describe_error(error))] * len(effects)
        if not batch:
            return [answer]
        if isinstance(answer, Mapping):
            unanswered = CantTell("its answer has no entry for this effect's id.")
            return [answer.get(e.id, answer.get(e.id_text, unanswered)) for e in effects]
        if isinstance(answer, list | tuple):
            return answer
        problem = f"it returned a {type(answer).__name__}, not a list or a dict by id."
        return [CantTell(problem)] * len(effects)

    async def _call_lookup_or_health(self, call: Callable[..., Any], *arguments: object) -> Any:
        """Call the user's lookup function or health check, sync or async, with `arguments`.

        These functions have threads of their own, so a slow one delays no send.
        """
        if is_async(call):
            async with self._reader_care.running_async():
                return await _awaited(call(*arguments))
        if self._lookup_threads.is_full:
            raise RuntimeError("earlier lookups still hang. Give the lookup's client a timeout.")
        with_care = partial(self._reader_care.call, partial(call, *arguments))
        return await _awaited(_unwrap(await self._lookup_threads.submit(with_care)))


def _unwrap(pair: tuple[Any, BaseException | None]) -> Any:
    result, error = pair
    if error is not None:
        raise error
    return result


async def _awaited(result: Any) -> Any:
    """Return what a user's function returned, awaiting it first if it is awaitable.

    Raises TypeError for a generator, whose body has not run and so can't count as a success.
    """
    while inspect.isawaitable(result):
        result = await result
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError("the function returned a generator, whose body has not run. Use `return`.")
    return result


def _checked_function(
    call: Callable[..., Any], name: str, example: str = "def send(effect)", arguments: int = 1
) -> Callable[..., Any]:
    if not callable(call) or inspect.isgeneratorfunction(call) or inspect.isasyncgenfunction(call):
        raise ValueError(f"{name} is not a function that runs when called. Name a def or async def")
    _check_arguments(call, name, example, arguments)
    return call


def _check_arguments(call: Callable[..., Any], name: str, example: str, count: int = 1) -> None:
    """Raise ValueError unless the function `call` can be called with `count` arguments.

    The error names the setting `name`, and shows `example` as a valid signature.
    """
    try:  # unwrap only `once`, since other decorators may supply arguments
        inspect.signature(call, follow_wrapped=hasattr(call, GUARDED)).bind(*[None] * count)
    except TypeError:
        expected = "one argument" if count else "no argument"
        raise ValueError(f"{name} must take {expected}, as in {example}") from None
    except ValueError:  # some built-ins have no signature
        pass


def _error_types(given: Sequence[Importable], name: str) -> tuple[type[Exception], ...]:
    for each in given:
        if not (isinstance(each.value, type) and issubclass(each.value, Exception)):
            raise ValueError(f"{name} lists {each.value!r:.80}. List exception classes")
    return tuple(each.value for each in given)
