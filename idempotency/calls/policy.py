"""Checks the options of a wrapped call, and fills in their defaults."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal, TypedDict

from tenacity import Retrying

from outbox.common.durations import DurationLike
from outbox.config.handlers import HANDLER_SETTINGS, Handler
from outbox.config.parsing import Duration, Horizon, Lease, refuse_unknown, seconds
from outbox.errors import SettingsError
from outbox.model.effects import Effect
from outbox.model.intents import OnMismatch
from outbox.model.keys import Label
from outbox.model.states import Contract

ErrorTypes = type[Exception] | Collection[type[Exception]]


class CallOptions(TypedDict, total=False):
    """The options that `once`, `Job` and `tool` share. docs/guides/once.md explains each."""

    dedupes_for: DurationLike | Literal["forever"] | None
    lookup: Callable[[Effect], Any] | None
    settle: DurationLike | None
    trust_absent: bool
    timeout: DurationLike
    target: str
    not_applied: ErrorTypes
    rejected: ErrorTypes
    retry: Retrying | None
    wait: DurationLike
    lease: DurationLike
    exclude: str | Collection[str]
    on_mismatch: OnMismatch
    returns: Any
    approval: bool | Callable[..., bool]
    tenant: Label | Callable[..., Label | None] | None
    subject: Label | Callable[..., Label | None] | None


class OnceOptions(CallOptions, total=False):
    """The keyword options of `once` and `tool`, which also take outcome handlers."""

    on_succeeded: Callable[[Any, Effect], object] | None
    on_failed: Callable[[Any, Effect], object] | None
    on_unknown: Callable[[Any, Effect], object] | None


# The options that `Job.step` takes among its function's keywords. Many functions have a `tenant` or
# a `subject` of their own, so a step gets those two from `Job` or `with_options`.
OPTION_NAMES = CallOptions.__optional_keys__ - {"tenant", "subject"}


@dataclass(frozen=True, slots=True)
class CallPolicy:
    """A wrapped call's options, after they are checked and their defaults are filled in."""

    contract: Contract
    lease: float
    wait: float
    lookup: Callable[[Effect], Any] | None
    trust_absent: bool
    not_applied: tuple[type[Exception], ...]
    rejected: tuple[type[Exception], ...]
    retry: Retrying | None
    keeps_first: bool  # on_mismatch="keep"
    ttl: float | None = None  # seconds after which a settled effect is forgotten
    handlers: dict[str, Handler] = field(default_factory=dict)  # by the name of the option


def parse_policy(
    options: CallOptions, where: str, names: Collection[str] = CallOptions.__optional_keys__
) -> CallPolicy:
    """Check a call's options and fill in their defaults, or raise SettingsError.

    `names` lists the options that are allowed. `where` names the call at the start of each error.
    """
    refuse_unknown(options, names, where)

    def refuse(problem: str) -> SettingsError:
        return SettingsError(f"{where}: {problem}.")

    def duration(name: str, default: float | None = None, kind: type[Duration] = Duration) -> Any:
        value = options.get(name)
        return default if value is None else seconds(value, f"{where}: {name}", kind)

    def error_types(name: str) -> tuple[type[Exception], ...]:
        given = options.get(name, ())
        kinds = tuple(given) if isinstance(given, list | tuple | set | frozenset) else (given,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
            raise refuse(f"{name} is {given!r:.80}. List exception classes")
        return kinds

    def handler(name: str) -> Handler:
        try:
            return Handler.parse(options.get(name))
        except ValueError as error:
            raise refuse(f"{name}: {error}") from None

    lookup, retry = options.get("lookup"), options.get("retry")
    on_mismatch = options.get("on_mismatch", "raise")
    if lookup is not None and not callable(lookup):
        raise refuse("lookup is not a function. Pass one that takes the Effect")
    if retry is not None and not isinstance(retry, Retrying):
        raise refuse("retry is no tenacity.Retrying. Pass Retrying(stop=stop_after_attempt(3))")
    if on_mismatch not in ("raise", "keep"):
        raise refuse(f'on_mismatch is {on_mismatch!r:.40}. Use "raise" or "keep"')
    if not (isinstance(approval := options.get("approval", False), bool) or callable(approval)):
        raise refuse(f"approval is {approval!r:.40}. Use True, or a function that returns a bool")
    contract = Contract(
        sha256(f"caller {options.get('target', '')}".encode()).hexdigest()[:16],
        duration("timeout", 10.0),
        duration("dedupes_for", kind=Horizon) or None,
        duration("settle"),
    )
    return CallPolicy(
        contract,
        duration("lease", 15.0, Lease),
        duration("wait", 30.0),
        lookup,
        options.get("trust_absent", False) is True,
        error_types("not_applied"),
        error_types("rejected"),
        retry,
        on_mismatch == "keep",
        handlers={n: handler(n) for n in HANDLER_SETTINGS if options.get(n) is not None},
    )
