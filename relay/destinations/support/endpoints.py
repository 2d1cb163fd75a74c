"""`Endpoint`, and the cache of what a destination's `endpoint` function returns for each tenant."""

import asyncio
import inspect
import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from outbox.common.durations import describe_duration
from outbox.common.threads import ThreadPool, is_async
from outbox.db.adapters.django_runs import ConnectionCare
from outbox.errors import NotApplied, Rejected
from outbox.model.outcomes import outcome_of_error
from outbox.model.states import Outcome
from relay.destinations.attempts import not_sent

T = TypeVar("T")

KEEP_FOR = 5.0  # seconds for which a tenant's endpoint is cached
_KEEP_FAILURE_FOR = 1.0
# An attempt waits only this many seconds for the `endpoint` function, because a waiting attempt
# uses up part of the destination's concurrency.
_PATIENCE = 0.25
# Threads start only when needed. With a low limit, a few tenants' hung calls would take them all.
_MOST_THREADS = 10_000
_MOST_THREADS_OF_TENANT = 4


@dataclass(frozen=True, repr=False)  # a repr would put the secrets in logs and error reports
class Endpoint:
    """The URL, headers and signing secret with which one tenant's effects are sent.

    A destination's `endpoint` function returns one for each tenant. `secret` signs Standard
    Webhooks. While the secret is being rotated, it may be a list of secrets.
    """

    url: str
    headers: Mapping[str, str] | None = None
    secret: str | Sequence[str] | None = None


@dataclass(slots=True)
class _Call(Generic[T]):
    task: asyncio.Task[T | Outcome]
    was_used: bool = False


class EndpointCache(Generic[T]):
    """Calls the user's `endpoint` function, and caches each tenant's answer for a few seconds.

    Concurrent requests for one tenant's endpoint share one call of that function. `prepare` turns
    each `Endpoint` into the value that is cached. If `prepare` raises ValueError, the error's
    message is stored in the ledger, so that message must quote nothing from the endpoint.
    """

    def __init__(
        self, function: Callable[[str], Any], prepare: Callable[[Endpoint], T], timeout: float
    ) -> None:
        self._function, self._prepare, self._timeout = function, prepare, timeout
        self._is_async, self._care = is_async(function), ConnectionCare()
        self._threads, self._threads_of = ThreadPool(_MOST_THREADS), Counter[str]()
        self._calls: dict[str, _Call[T]] = {}
        self._missed: set[str] = set()  # tenants whose last answer expired before it was used

    async def get(self, tenant: str, *, in_a_hurry: bool) -> T | Outcome | None:
        """Return the tenant's prepared endpoint, or a failed outcome that says why there is none.

        With `in_a_hurry`, return None if the user's function is slow. The function goes on running,
        and its answer is cached. If that answer expires unused, the next `get` waits however long
        the function takes, since the tenant's effects would otherwise never be sent.
        """
        if (call := self._calls.get(tenant)) is None:
            call = self._calls[tenant] = _Call(asyncio.create_task(self._ask(tenant)))
            call.task.add_done_callback(partial(self._forget_later, tenant))
        if not call.task.done():
            patience = _PATIENCE if in_a_hurry and tenant not in self._missed else None
            await asyncio.wait([call.task], timeout=patience)
            if not call.task.done():
                return None
        call.was_used = True
        return call.task.result()

    def close(self) -> None:
        for call in self._calls.values():
            call.task.cancel()
        self._calls.clear()
        self._threads.close()

    def _forget_later(self, tenant: str, task: asyncio.Task[T | Outcome]) -> None:
        if not task.cancelled():
            self._missed.discard(tenant)
            has_failed = isinstance(task.result(), Outcome)
            keep_for = _KEEP_FAILURE_FOR if has_failed else KEEP_FOR
            task.get_loop().call_later(keep_for, self._forget, tenant, has_failed)

    def _forget(self, tenant: str, has_failed: bool) -> None:
        if (call := self._calls.pop(tenant, None)) and not (call.was_used or has_failed):
            self._missed.add(tenant)

    async def _ask(self, tenant: str) -> T | Outcome:
        if self._threads_of[tenant] >= _MOST_THREADS_OF_TENANT:
            return not_sent("earlier calls of `endpoint` still hang. Give its queries a timeout")
        try:
            async with asyncio.timeout(self._timeout) as timeout:
                endpoint = await self._call(tenant)
        except (NotApplied, Rejected) as error:
            said = outcome_of_error(error)
            return Outcome(said.ending, said.detail, retry_after=said.retry_after, sent=False)
        except BaseException as error:  # SystemExit too: one tenant must not end the relay
            if timeout.expired():
                limit = describe_duration(self._timeout)
                return not_sent(f"`endpoint` gave no answer within the timeout of {limit}")
            if isinstance(error, asyncio.CancelledError) and tenant not in self._calls:
                raise  # the cache was closed
            return not_sent(f"`endpoint` raised {_without_message(error)}")
        try:
            if not isinstance(endpoint, Endpoint):
                raise ValueError(f"It is a {type(endpoint).__name__}. Return a relay.Endpoint")
            return self._prepare(endpoint)
        except ValueError as error:
            return not_sent(f"what `endpoint` returned can't be used. {error}")
        except Exception as error:
            return not_sent(f"reading what `endpoint` returned raised {_without_message(error)}")

    async def _call(self, tenant: str) -> object:
        if self._is_async:
            async with self._care.running_async():
                return await self._function(tenant)
        job = self._threads.submit(partial(self._care.call, partial(self._function, tenant)))
        self._threads_of[tenant] += 1
        job.add_done_callback(lambda _: self._note_thread_is_free(tenant))
        returned, error = await asyncio.shield(job)  # a timeout does not stop a thread
        if error is not None:
            raise error
        return await returned if inspect.isawaitable(returned) else returned

    def _note_thread_is_free(self, tenant: str) -> None:
        self._threads_of[tenant] -= 1
        if not self._threads_of[tenant]:
            del self._threads_of[tenant]


def _without_message(error: BaseException) -> str:
    """Describe an exception by its class, file and line, leaving out its message.

    The message could quote a URL or a secret.
    """
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return f"{type(error).__name__} at {Path(frame.f_code.co_filename).name}, line {line}"
