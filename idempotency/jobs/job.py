"""`Job`: named steps whose results are saved, so that a resumed job skips the finished steps."""

import os
import random
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextvars import ContextVar
from copy import copy
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, Unpack, cast, get_origin, overload
from uuid import UUID, uuid4

from tenacity import Retrying

from idempotency.calls import flows
from idempotency.calls.decorator import Box, Wrapped, ledger_of, unwrap_partial
from idempotency.calls.flows import Blocking, Flow, run_or_await
from idempotency.calls.performing import GUARDED
from idempotency.calls.policy import OPTION_NAMES, CallOptions, parse_policy
from idempotency.calls.requests import CallRequest, JobStep, refuse_open_transaction
from idempotency.calls.subjects import inherited_subject
from idempotency.jobs.files.workspace import MAX_BYTES
from idempotency.jobs.numbering import Numbering, StepCall
from idempotency.jobs.repeatable import as_repeatable
from idempotency.jobs.steps import StepRunner
from idempotency.jobs.stopping import stoppable
from idempotency.jobs.waiting import STEP_OPTIONS, JobWait, noting_approval
from idempotency.serialization.arguments import Parameters
from outbox import AsyncCursor, AsyncOutbox, Cursor, Outbox, OutboxError, SettingsError
from outbox.common.durations import DurationLike
from outbox.common.stopping import current_run
from outbox.common.threads import is_async
from outbox.config import file_stores
from outbox.config.parsing import Horizon, seconds
from outbox.model.keys import Key, check_name, key_text, label_text
from outbox.store.idempotency import jobs

R = TypeVar("R")
# The steps that are running. A job's run is identified by its Numbering, which copies share.
_open_steps: ContextVar[tuple[tuple[Numbering, CallRequest], ...]] = ContextVar(
    "outbox_steps", default=()
)
_STEP_KEYWORDS = {"repeatable", *OPTION_NAMES}
# Options that can't be meant for a function's `**kwargs`: either nobody else uses the name, or a
# value meant for the function would fail the option's own check.
_UNAMBIGUOUS = {"repeatable", "dedupes_for", "trust_absent", "not_applied", "on_mismatch"}
_UNAMBIGUOUS |= {"lookup", "rejected"}


class Job(Generic[Box]):
    """One run of a job, which is a series of named steps whose results are saved.

    To resume a job, make a new `Job` with the same name and key.

    `options` are those of `once`, except its handlers, and are the defaults for the steps. `store`
    is the URL of an fsspec store, which takes the job's files and large results in place of the
    database.
    """

    def __init__(
        self,
        box: Box,
        name: str,
        *,
        key: Key,
        stalled_after: DurationLike = jobs.STALLED_AFTER,
        store: str | None = None,
        **options: Unpack[CallOptions],
    ) -> None:
        self._ledger, self._awaited = ledger_of(box), isinstance(box, AsyncOutbox)
        self.name, self.key = check_name(name, "job name"), key_text(key)
        self._stalled_after = seconds(stalled_after, f"The job {name}: stalled_after")
        self._options = options
        self._policy = parse_policy(options, f"The job {name}")
        self._repeatable_policy = as_repeatable(self._policy)
        self._numbering = Numbering()
        if store is not None:
            store = file_stores.check_url(store, f"The job {name}: store")
        self._steps = StepRunner(self._ledger, store)
        self._step_options: dict[str, Any] | None = None

    def with_options(
        self, *, repeatable: bool | None = None, **options: Unpack[CallOptions]
    ) -> Self:
        """Return a copy of this Job that shares its step count, and whose steps use these options.

        `repeatable=True` says that running a step twice is harmless. The copy's `step` passes every
        keyword to the function, even one named like an option.
        """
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
        """Return the step's saved result, or else run it. Await this if function or box is async.

        `repeatable` and the options of `once` configure the step. Other keywords go to `function`.
        """
        destination = self._destination(name)
        taken = kwargs.keys() & _STEP_KEYWORDS if self._step_options is None else ()
        given = {name: kwargs.pop(name) for name in taken} | (self._step_options or {})
        function, args, kwargs = unwrap_partial(function, args, kwargs)
        # A function that `once` wraps is protected already, so calling it again is harmless.
        is_guarded = hasattr(function, GUARDED)
        repeatable = given.pop("repeatable", is_guarded)
        options = cast(CallOptions, self._options | given)
        if repeatable:
            options["dedupes_for"] = "forever"
        wrapped = Wrapped(function, options, exclude_is_shared="exclude" not in given)
        _refuse_ambiguous(destination, set(taken) - kwargs.keys(), options, wrapped.parameters)
        if given:
            policy = parse_policy(options, f"The step {destination}")
        else:
            policy = self._repeatable_policy if repeatable else self._policy
        bound = wrapped.parameters.bind(args, kwargs)
        folder = self._steps.files.folder
        content = wrapped.parameters.content(bound, skip_objects=True, workspace=folder)
        call = StepCall(destination, content, wrapped, bound)
        per_call = wrapped.per_call(bound)
        # Only a lookup or an approver needs the arguments, which may be long prompts.
        if repeatable and not per_call.get("approval"):
            content = content._replace(payload=b"{}")
        number = self._numbering.number_for(call)
        key = key_text(f"{self.key}:{number}", "step's key")
        step = JobStep(self.name, self.key, number, repeatable=bool(repeatable) and not is_guarded)
        request = CallRequest(self._ledger, policy, destination, key, content, step, **per_call)
        flow = self._steps.perform(request, wrapped.result_type, partial(function, *args, **kwargs))
        flow = self._run(call, number, request, flow)
        if not (self._awaited or is_async(function)):
            return flows.run(flow)
        # Noted here, since a coroutine that is cancelled before it starts runs no code at all.
        coroutine = flows.run_async(flow)
        self._numbering.note_unreturned(number, call, coroutine)
        return coroutine

    @overload
    def now(self: "Job[Outbox]") -> datetime: ...
    @overload
    def now(self: "Job[AsyncOutbox]") -> Coroutine[Any, Any, datetime]: ...
    def now(self) -> Any:
        """Return the UTC time at which the job first reached this call."""
        return self._remembered("now", lambda: datetime.now(UTC), datetime)

    @overload
    def uuid(self: "Job[Outbox]") -> UUID: ...
    @overload
    def uuid(self: "Job[AsyncOutbox]") -> Coroutine[Any, Any, UUID]: ...
    def uuid(self) -> Any:
        """Return a random UUID that is the same on every run of the job."""
        return self._remembered("uuid", uuid4, UUID)

    @overload
    def random(self: "Job[Outbox]") -> float: ...
    @overload
    def random(self: "Job[AsyncOutbox]") -> Coroutine[Any, Any, float]: ...
    def random(self) -> Any:
        """Return a random number from 0 to 1 that is the same on every run of the job."""
        return self._remembered("random", random.random, float)

    @overload
    def sleep(self: "Job[Outbox]", name: str, duration: DurationLike) -> None: ...
    @overload
    def sleep(
        self: "Job[AsyncOutbox]", name: str, duration: DurationLike
    ) -> Coroutine[Any, Any, None]: ...
    def sleep(self, name: str, duration: DurationLike) -> Any:
        """Wait until `duration` has passed since the job first reached this step.

        If a relay runs the job, this run ends here, and the relay runs the job again when the time
        is up. Any other job blocks.
        """
        return self._wait(name, None, seconds(duration, f"The sleep {name!r}"))

    @overload
    def wait_for(self: "Job[Outbox]", name: str, *, timeout: DurationLike) -> Any: ...
    @overload
    def wait_for(
        self: "Job[AsyncOutbox]", name: str, *, timeout: DurationLike
    ) -> Coroutine[Any, Any, Any]: ...
    def wait_for(self, name: str, *, timeout: DurationLike) -> Any:
        """Wait for `box.signal` to send this job a signal of this name, and return its value.

        The oldest unread signal is taken. As with `sleep`, a job that a relay runs is suspended,
        and any other job blocks. Raises WaitTimedOut if no signal comes within `timeout`, which may
        be "forever".
        """
        return self._wait(name, name, seconds(timeout, f"The wait for {name!r}: timeout", Horizon))

    @overload
    def workspace(
        self: "Job[Outbox]", folder: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES
    ) -> Path: ...
    @overload
    def workspace(
        self: "Job[AsyncOutbox]", folder: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES
    ) -> Coroutine[Any, Any, Path]: ...
    def workspace(self, folder: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES) -> Any:
        """Save the files in `folder` with each later step, and return the folder's absolute path.

        The folder must be new, empty or this job's own, and is emptied now. As a resumed job
        replays each step, the folder gets the files that the step left. No step starts while the
        files exceed `max_bytes`.
        """
        if (step := self._open_step()) is not None:
            raise OutboxError(
                f"The workspace was opened inside {step.destination}, which a resumed job skips. "
                "Open it before that step."
            )
        flow = self._steps.files.open_workspace(self.name, self.key, folder, max_bytes)
        return run_or_await(flow, awaited=self._awaited)

    @overload
    def cursor(self: "Job[Outbox]", *, source: str, schema: str, start: Any = None) -> Cursor: ...
    @overload
    def cursor(
        self: "Job[AsyncOutbox]", *, source: str, schema: str, start: Any = None
    ) -> AsyncCursor: ...
    def cursor(self, *, source: str, schema: str, start: Any = None) -> Cursor | AsyncCursor:
        """Return a cursor for the running step, so that a rerun resumes where the step stopped."""
        if (step := self._open_step()) is None:
            raise OutboxError(
                f"No step of the job {self.name} is running here. Open the cursor inside a step's "
                "function, or use box.cursor(...)."
            )
        if self._steps.files.workspace is not None:
            raise OutboxError(
                f"The job {self.name} has a workspace, so a step that fails loses its edits, and a "
                "cursor would then skip that work. Make each page a step of its own."
            )
        kind = AsyncCursor if self._awaited else Cursor
        name, partition = step.destination, step.key
        return kind(self._ledger, name, source, schema, start, partition, stalled_after="never")

    @overload
    def finish(self: "Job[Outbox]") -> None: ...
    @overload
    def finish(self: "Job[AsyncOutbox]") -> Coroutine[Any, Any, None]: ...
    def finish(self) -> Any:
        """Mark the job as finished, so that it is never reported as stalled."""
        return run_or_await(self._save(finished=True), awaited=self._awaited)

    def __enter__(self) -> Self:
        flows.run(self._save(finished=False))
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        flows.run(self._steps.files.close())
        if _has_finished(kind):
            flows.run(self._save(finished=True))

    async def __aenter__(self) -> Self:
        await flows.run_async(self._save(finished=False))
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        await flows.run_async(self._steps.files.close())
        if _has_finished(kind):
            await flows.run_async(self._save(finished=True))

    def _remembered(self, name: str, source: Callable[[], object], kind: type) -> Any:
        """Call `source` as a repeatable step, so that every run of the job gets the same value."""
        job: Job[Any] = self.with_options(repeatable=True, returns=kind, approval=False)
        return job.step(name, source)

    def _wait(self, name: str, signal: str | None, seconds: float) -> Any:
        wait, awaited = JobWait(self._ledger, self.name, self.key, signal, seconds), self._awaited
        wait.refuse_if_unsafe()
        job: Job[Any] = self.with_options(**STEP_OPTIONS)
        result: Any = job.step(name, lambda: wait.run(awaited=awaited))
        return wait.value_when_done(result) if awaited else wait.value_of(result)

    def _destination(self, name: str) -> str:
        if "/" in check_name(name, "step name"):
            raise SettingsError(f"The step name {name!r} holds a /. Use - or _ instead.")
        if (outer := self._open_step()) is not None:
            raise OutboxError(
                f"The step {name!r} was started inside {outer.destination}. A resumed job skips "
                "that, and would count its steps differently. Start it outside, or in a new Job."
            )
        return check_name(f"{self.name}/{name}", "job and step name")

    def _open_step(self) -> CallRequest | None:
        """If called inside a step of this job, return that step's request, and otherwise None."""
        return next((request for run, request in _open_steps.get() if run is self._numbering), None)

    def _run(self, call: StepCall, number: int, request: CallRequest, flow: Flow[R]) -> Flow[R]:
        """Run a step's `flow`, during which `_open_step` returns the step's `request`.

        If the flow raises, `call` is remembered, so that a retry of it gets the same step `number`.
        """
        try:
            with flows.setting(_open_steps, (*_open_steps.get(), (self._numbering, request))):
                result = yield from stoppable(noting_approval(request, flow))
            yield flows.CANCELLATION_POINT
        except BaseException:
            self._numbering.note_unreturned(number, call)
            raise
        self._numbering.note_returned(number)
        return result

    def _save(self, *, finished: bool) -> Flow[None]:
        """Record in the ledger that the job has started or has finished."""

        def write() -> None:
            ledger, name, key = self._ledger, self.name, self.key
            refuse_open_transaction(ledger, f"The job {name} {key!r}")
            id = ledger.effect_id(name, key)
            given = self._options.get("subject")  # a function gives each step a subject of its own
            given = inherited_subject(ledger) if given is None else given
            subject = None if callable(given) else label_text(given, "subject")
            run_by = run.effect_id if (run := current_run()) else None
            save = jobs.save(id, name, key, self._stalled_after, subject, run_by, finished=finished)
            self._steps.recorded.last = ledger.run(save)

        yield Blocking(write)


def _has_finished(error_type: object) -> bool:
    """Return whether a job's `with` block ended with no exception, and without being suspended.

    The application may have caught JobSuspended inside the block. So this also checks whether the
    current `StoppableRun` has recorded a suspension.
    """
    run = current_run()
    return error_type is None and not (run and run.suspension)


def _is_clearly_an_option(name: str, options: CallOptions) -> bool:
    """Return whether a keyword given to `Job.step` is surely meant as an option of the step.

    A keyword such as `retry` could also be meant for the `**kwargs` of the step's function.
    """
    if name == "settle":
        return options.get("lookup") is not None
    if name == "retry":
        return isinstance(options["retry"], Retrying)
    if name == "returns":
        kind = options["returns"]
        return kind is None or isinstance(kind, type) or get_origin(kind) is not None
    return name in _UNAMBIGUOUS


def _refuse_ambiguous(
    destination: str, taken: Iterable[str], options: CallOptions, parameters: Parameters
) -> None:
    """Raise if a keyword of `Job.step` could be either a step option or the function's argument.

    `taken` has the names of the keywords that were read as options.
    """
    for name in sorted(taken):
        if name in parameters.names or (
            parameters.takes_any_keyword and not _is_clearly_an_option(name, options)
        ):
            raise SettingsError(
                f"The step {destination}: `{name}` is an option of steps, and the function takes "
                f"it too. Nothing ran. For the function, pass functools.partial(function, {name}="
                f"...). For the step, call job.with_options({name}=...).step(...)."
            )
