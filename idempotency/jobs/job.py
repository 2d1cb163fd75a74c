"""Jobs of named steps, each saved as it finishes, so that a resumed job goes on where it was."""

import random
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextvars import ContextVar
from copy import copy
from datetime import UTC, datetime
from functools import partial
from typing import Any, Generic, Self, TypeVar, Unpack, cast, get_origin, overload
from uuid import UUID, uuid4

from tenacity import Retrying

from idempotency.calls import flows
from idempotency.calls.claiming import CallRequest, JobStep, refuse_open_transaction
from idempotency.calls.decorator import Box, Wrapped, ledger_of, unpack
from idempotency.calls.flows import Blocking, Flow
from idempotency.calls.performing import GUARDED, drive, perform
from idempotency.calls.policy import OPTION_NAMES, CallOptions, parse_policy
from idempotency.jobs.numbering import Numbering, StepCall
from idempotency.jobs.repeating import perform_repeatable
from outbox import AsyncCursor, AsyncOutbox, Cursor, Outbox, OutboxError, SettingsError
from outbox.common.durations import DurationLike
from outbox.common.threads import is_async
from outbox.config.parsing import seconds
from outbox.model.keys import Key, check_name, key_text
from outbox.store.idempotency import jobs

R = TypeVar("R")
# A run of a job is known by its numbering, which `with_options` shares.
_open_steps: ContextVar[tuple[tuple[Numbering, CallRequest], ...]] = ContextVar(
    "outbox_steps", default=()
)
# No function that takes `**kwargs` expects these. The names are our own coinage, or else a value
# of any kind but ours is refused.
_ONLY_OURS = {"repeatable", "dedupes_for", "trust_absent", "not_applied", "on_mismatch"}
_ONLY_OURS |= {"lookup", "rejected"}


class Job(Generic[Box]):
    """One run of a job. Make a new one, with the same name and key, to resume it.

    `options` are those of `once`, as defaults for its steps.
    """

    def __init__(
        self,
        box: Box,
        name: str,
        *,
        key: Key,
        stalled_after: DurationLike = jobs.STALLED_AFTER,
        **options: Unpack[CallOptions],
    ) -> None:
        self._ledger, self._awaited = ledger_of(box), isinstance(box, AsyncOutbox)
        self.name, self.key = check_name(name, "job name"), key_text(key)
        self._stalled_after = seconds(stalled_after, f"The job {name}: stalled_after")
        self._options = options
        self._policy = parse_policy(options, f"The job {name}")
        self._numbering = Numbering()
        self._step_options: dict[str, Any] | None = None

    def with_options(
        self, *, repeatable: bool | None = None, **options: Unpack[CallOptions]
    ) -> Self:
        """This same run, whose `step` has these options and gives all keywords to the function."""
        parse_policy(options, f"The job {self.name}")
        job = copy(self)
        job._step_options = {**(self._step_options or {}), **options}
        if repeatable is not None:
            job._step_options["repeatable"] = repeatable
        return job

    @overload
    def step(
        self, name: str, function: Callable[..., Awaitable[R]], /, *args: Any, **kwargs: Any
    ) -> Coroutine[Any, Any, R]: ...
    @overload
    def step(
        self: "Job[Outbox]", name: str, function: Callable[..., R], /, *args: Any, **kwargs: Any
    ) -> R: ...
    @overload
    def step(
        self: "Job[AsyncOutbox]",
        name: str,
        function: Callable[..., R],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Coroutine[Any, Any, R]: ...
    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """The step's saved result, or else run it. Await this if the function or box is async.

        `repeatable` and the options of `once` are the step's; other keywords are the function's.
        """
        destination = self._destination(name)
        taken = kwargs.keys() & {"repeatable", *OPTION_NAMES} if self._step_options is None else ()
        given = {name: kwargs.pop(name) for name in taken} | (self._step_options or {})
        function, args, kwargs = unpack(function, args, kwargs)
        # A function that `once` wraps looks after itself, so calling it again is harmless.
        is_guarded = hasattr(function, GUARDED)
        repeatable = given.pop("repeatable", is_guarded)
        options = cast(CallOptions, self._options | given)
        if repeatable:
            options["dedupes_for"] = "forever"
        wrapped = Wrapped(function, options, exclude_is_shared="exclude" not in given)
        _refuse_ambiguous(destination, taken, options, wrapped, kwargs)
        is_usual = not (given or repeatable)
        policy = self._policy if is_usual else parse_policy(options, f"The step {destination}")
        bound = wrapped.parameters.bind(args, kwargs)
        content = wrapped.parameters.content(bound, skip_objects=True)
        start = StepCall(destination, content, wrapped, bound)
        if repeatable:  # nobody will look it up, and an agent's prompts would fill the table
            content = content._replace(payload=b"{}")
        number = self._numbering.take(start)
        slot = JobStep(self.name, self.key, number)
        request = CallRequest(
            destination, key_text(f"{self.key}:{number}", "step's key"), content, slot
        )
        call = partial(function, *args, **kwargs)
        performer = perform_repeatable if repeatable and not is_guarded else perform
        flow = performer(self._ledger, request, policy, wrapped.kind, call)
        flow = self._run(start, number, request, flow)
        if not (self._awaited or is_async(function)):
            return flows.run(flow)
        # Noted here, since a coroutine that is cancelled before it starts runs no code at all.
        coroutine = flows.run_async(flow)
        self._numbering.has_not_returned(number, start, coroutine)
        return coroutine

    @overload
    def now(self: "Job[Outbox]") -> datetime: ...
    @overload
    def now(self: "Job[AsyncOutbox]") -> Coroutine[Any, Any, datetime]: ...
    def now(self) -> Any:
        """The time, in UTC, at which the job first got here."""
        return self._record("now", lambda: datetime.now(UTC), datetime)

    @overload
    def uuid(self: "Job[Outbox]") -> UUID: ...
    @overload
    def uuid(self: "Job[AsyncOutbox]") -> Coroutine[Any, Any, UUID]: ...
    def uuid(self) -> Any:
        """A random UUID that is the same on every run."""
        return self._record("uuid", uuid4, UUID)

    @overload
    def random(self: "Job[Outbox]") -> float: ...
    @overload
    def random(self: "Job[AsyncOutbox]") -> Coroutine[Any, Any, float]: ...
    def random(self) -> Any:
        """A random number from 0 to 1 that is the same on every run."""
        return self._record("random", random.random, float)

    @overload
    def cursor(self: "Job[Outbox]", *, source: str, schema: str, start: Any = None) -> Cursor: ...
    @overload
    def cursor(
        self: "Job[AsyncOutbox]", *, source: str, schema: str, start: Any = None
    ) -> AsyncCursor: ...
    def cursor(self, *, source: str, schema: str, start: Any = None) -> Cursor | AsyncCursor:
        """The running step's own cursor, so that a rerun of it need not start over."""
        if (step := self._open_step()) is None:
            raise OutboxError(
                f"No step of the job {self.name} is running here. Open the cursor inside a step's "
                "function, or use box.cursor(...)."
            )
        kind = AsyncCursor if self._awaited else Cursor
        name, partition = step.destination, step.key
        return kind(self._ledger, name, source, schema, start, partition, stalled_after="never")

    @overload
    def finish(self: "Job[Outbox]") -> None: ...
    @overload
    def finish(self: "Job[AsyncOutbox]") -> Coroutine[Any, Any, None]: ...
    def finish(self) -> Any:
        """Say that nothing more is expected of the job, so that it never counts as stalled."""
        return drive(self._mark(finished=True), awaited=self._awaited)

    def __enter__(self) -> Self:
        flows.run(self._mark(finished=False))
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            flows.run(self._mark(finished=True))

    async def __aenter__(self) -> Self:
        await flows.run_async(self._mark(finished=False))
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if kind is None:
            await flows.run_async(self._mark(finished=True))

    def _record(self, name: str, source: Callable[[], object], kind: type) -> Any:
        job: Job[Any] = self.with_options(repeatable=True, returns=kind)
        return job.step(name, source)

    def _destination(self, name: str) -> str:
        if "/" in check_name(name, "step name"):
            raise SettingsError(f"The step name {name!r} holds a /. Use - or _ in its place.")
        if (outer := self._open_step()) is not None:
            raise OutboxError(
                f"The step {name!r} was started inside {outer.destination}. A resumed job skips "
                "that, and would count its steps differently. Start it outside, or in a new Job."
            )
        return check_name(f"{self.name}/{name}", "job and step name")

    def _open_step(self) -> CallRequest | None:
        return next((request for run, request in _open_steps.get() if run is self._numbering), None)

    def _run(self, start: StepCall, number: int, request: CallRequest, flow: Flow[R]) -> Flow[R]:
        try:
            with flows.setting(_open_steps, (*_open_steps.get(), (self._numbering, request))):
                result = yield from flow
            yield flows.CANCELLATION_POINT
        except BaseException:
            self._numbering.has_not_returned(number, start)
            raise
        self._numbering.has_returned(number)
        return result

    def _mark(self, *, finished: bool) -> Flow[None]:
        def write() -> None:
            ledger, name, key = self._ledger, self.name, self.key
            refuse_open_transaction(ledger, f"The job {name} {key!r}")
            id = ledger.effect_id(name, key)
            ledger.run(jobs.mark(id, name, key, self._stalled_after, finished=finished))

        yield Blocking(write)


def _is_plainly_ours(name: str, options: CallOptions) -> bool:
    if name == "settle":
        return options.get("lookup") is not None
    if name == "retry":
        return isinstance(options["retry"], Retrying)
    if name == "returns":
        kind = options["returns"]
        return kind is None or isinstance(kind, type) or get_origin(kind) is not None
    return name in _ONLY_OURS


def _refuse_ambiguous(
    destination: str,
    taken: Collection[str],
    options: CallOptions,
    wrapped: Wrapped,
    bound: Collection[str],
) -> None:
    """A keyword that the function could be meant to get is never taken from it in silence."""
    parameters = wrapped.parameters
    for name in sorted(taken):
        could_be_its = name in parameters.names or (
            parameters.takes_any_keyword and not _is_plainly_ours(name, options)
        )
        if could_be_its and name not in bound:
            raise SettingsError(
                f"The step {destination}: `{name}` is an option of steps, and the function takes "
                f"it too. Nothing ran. For the function, pass functools.partial(function, {name}="
                f"...). For the step, call job.with_options({name}=...).step(...)."
            )
