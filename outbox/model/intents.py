"""Checks and encodes intents for storing. An intent is an application's request for an effect."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias
from uuid import UUID

from msgspec import Struct, json, to_builtins

from outbox.common.durations import DurationLike, parse_duration
from outbox.common.redaction import brief
from outbox.common.tracing import trace_headers, with_trace
from outbox.errors import InvalidIntent, PayloadMismatch
from outbox.model.decimals import respellings
from outbox.model.effects import StoredOptions
from outbox.model.json_values import survey
from outbox.model.keys import (
    Key,
    KeyPart,
    Label,
    check_name,
    effect_id,
    key_text,
    label_text,
    scalar_text,
)
from outbox.model.payloads import MAX_PAYLOAD_BYTES, encode_json, encode_payload, fingerprint
from outbox.model.states import State

OnMismatch: TypeAlias = Literal["raise", "keep"]

MAX_OPTIONS_BYTES = 32 * 2**10
CREDENTIAL_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "x-api-key"})
_LEAST_SURVEYED, _MOST_SURVEYED = 20, 100  # how many payloads `survey` checks in one call
_FRAMING_HEADERS = frozenset(
    {"host", "content-length", "transfer-encoding", "connection", "expect"}
)
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# Some servers decode %2F before they resolve dot segments, so escaping is not enough.
_DOT_SEGMENT = re.compile(r"(?:\A|[/\\])\.\.?(?:\Z|[/\\;])")


class _Options(Struct, kw_only=True, gc=False):
    ordering_key: Key | None = None
    delay: DurationLike | None = None
    at: datetime | None = None
    expires: DurationLike | datetime | None = None
    headers: Mapping[str, str] | None = None
    params: Mapping[str, KeyPart] | None = None
    on_mismatch: OnMismatch | None = None
    tenant: Label | None = None
    subject: Label | None = None
    approval: bool = False


class Intent(_Options):
    """One effect for `enqueue_many`. The fields are `enqueue`'s arguments."""

    payload: Any
    key: Key


class Receipt(Struct, frozen=True, gc=False):
    """The result of `enqueue`. If the key already had an effect, `created` is False."""

    id_text: str
    created: bool = True
    state: State = State.PENDING

    @property
    def id(self) -> UUID:
        return UUID(self.id_text)

    def __repr__(self) -> str:
        return f"Receipt(id={self.id!r}, created={self.created}, state={self.state.value!r})"


class EffectRow(Struct, gc=False):
    """The column values that are inserted for one intent. Times are in microseconds."""

    id: str
    key: str
    fingerprint: bytes
    payload: bytes
    is_json: bool
    ordering_key: str | None
    options: str | None
    due_in: int | None
    due_at: int | None
    expires_in: int | None
    expires_at: int | None
    tenant: str | None = None
    subject: str | None = None
    needs_approval: Literal[True] | None = None


class CheckedIntent(Struct, gc=False):
    """A valid intent: the row to insert, and what is needed if its key turns out to be taken.

    The other fields serve to compare the intent with the effect that already has the key.
    """

    row: EffectRow
    params: dict[str, str] | None
    keep: bool  # on_mismatch="keep": if the key has other content, raise no error
    given: Any  # the payload as the application passed it

    def repeats(self, first_fingerprint: bytes, first_payload: bytes) -> bool:
        """Return whether this intent equals a stored effect but for its Decimals' trailing zeros.

        The arguments are the stored effect's. Call this after the two fingerprints were found to
        differ.
        """
        row = self.row
        return any(
            fingerprint(*encode_payload(payload), self.params, row.ordering_key)
            == first_fingerprint
            for payload in respellings(self.given, row.payload, first_payload)
        )


_NO_TIMES = (None, None, None, None)


class CheckedIntents(NamedTuple):
    """The intents of one `enqueue_many`: their number, and an iterator over their encoded forms.

    An intent may be checked only when `each` reaches it, so iterating can raise InvalidIntent.
    """

    length: int
    each: Iterator[CheckedIntent]


def check_intents(
    namespace: str, destination: str, intents: Iterable[Intent], on_mismatch: OnMismatch
) -> CheckedIntents:
    """Check and encode the intents of one `enqueue_many`. A bad one raises InvalidIntent.

    For a long list whose payloads are of built-in types, the work is done as the result is
    iterated, so that it overlaps with the database's inserts. Anything else is encoded at once: a
    generator or a pydantic model runs the application's code, which may use the connection that we
    are writing on.
    """
    check_name(destination, "destination name")
    trace = trace_headers()

    def each(plain: bool | None) -> Iterator[CheckedIntent]:
        for n, intent in enumerate(intents):
            if not isinstance(intent, Intent):
                raise InvalidIntent(
                    f"Item {n} is a {type(intent).__name__}. Pass Intent(payload, key=...)."
                )
            mismatch = intent.on_mismatch or on_mismatch
            try:
                yield _check_intent(namespace, destination, intent, mismatch, trace, plain)
            except InvalidIntent as error:
                if n:
                    error.add_note(f"This is item {n} of the batch. Nothing was enqueued.")
                raise

    if isinstance(intents, list | tuple) and len(intents) >= _LEAST_SURVEYED:
        intents = tuple(intents)
        if (plain := _survey_payloads(intents)) is not None:
            return CheckedIntents(len(intents), each(plain))
    checked = list(each(None))
    return CheckedIntents(len(checked), iter(checked))


def _survey_payloads(intents: tuple[Intent, ...]) -> bool | None:
    """Check the intents' payloads in batches, which is quicker than checking each by itself.

    Returns True if all are valid, False if they are valid but a float must be rewritten for
    hashing, and None if each intent still needs a check of its own.
    """
    if set(map(type, intents)) != {Intent}:
        return None
    payloads = [intent.payload for intent in intents]
    results = {
        survey(payloads[start : start + _MOST_SURVEYED], MAX_PAYLOAD_BYTES)
        for start in range(0, len(payloads), _MOST_SURVEYED)
    }
    return None if None in results else all(results)


def _check_intent(
    namespace: str,
    destination: str,
    intent: Intent,
    on_mismatch: OnMismatch,
    trace: dict[str, str] | None,
    plain: bool | None,
) -> CheckedIntent:
    if on_mismatch not in ("raise", "keep"):
        raise InvalidIntent(f'on_mismatch is {on_mismatch!r}. Use "raise" or "keep".')
    key = key_text(intent.key)
    ordering_key = intent.ordering_key
    if ordering_key is not None:
        ordering_key = key_text(ordering_key, "ordering_key")
    wire, canonical = encode_payload(intent.payload, plain)
    params = options = None
    if intent.params or intent.headers:
        params = _checked_params(intent.params or {})
        given = StoredOptions(_checked_headers(intent.headers or {}), params)
        options = encode_json(to_builtins(given), "sum of headers and params", MAX_OPTIONS_BYTES)
    if trace:  # after the limit, so that tracing never makes an enqueue fail
        traced = StoredOptions(with_trace(dict(intent.headers or {}), trace), params or {})
        options = json.encode(traced).decode()
    untimed = intent.delay is None and intent.at is None and intent.expires is None
    times = _NO_TIMES if untimed else _times(intent)
    id = effect_id(namespace, destination, key)
    digest = fingerprint(wire, canonical, params, ordering_key)
    row = EffectRow(id, key, digest, wire, canonical is not None, ordering_key, options, *times)
    if intent.tenant is not None:
        row.tenant = label_text(intent.tenant, "tenant")
    if intent.subject is not None:
        row.subject = label_text(intent.subject, "subject")
    if intent.approval is not False:
        row.needs_approval = check_approval(intent.approval) or None
    return CheckedIntent(row, params, on_mismatch == "keep", intent.payload)


def check_approval(given: object) -> bool:
    """Return the argument `approval=` if it is a bool, and otherwise raise InvalidIntent.

    If None counted as False, a missing value would send the effect without approval.
    """
    if not isinstance(given, bool):
        raise InvalidIntent(f"`approval` is {brief(given)}, not True or False. Pass a bool.")
    return given


def check_same_tenant(destination: str, key: str, first: str | None, repeat: str | None) -> None:
    """Raise PayloadMismatch if a key is repeated for another tenant than it was first used for.

    `first` and `repeat` are the two tenants. Without this check, the second tenant's effect would
    be dropped, or be given the first one's result. The error does not name the first tenant, since
    the second may get to see it.
    """
    if first != repeat:
        raise PayloadMismatch(
            f"{destination} already has an effect with the key {key!r} and "
            f"{'no' if first is None else 'another'} tenant. Nothing was enqueued or run. Tenants "
            "share a destination's keys, so put the tenant in the key, as in (tenant, order.id). "
            "To repeat that effect, pass the `tenant` that it has."
        )


def check_header(name: object, value: object) -> None:
    """Raise ValueError if an HTTP header is malformed, or is one that only the relay may set.

    The error never quotes the value, which may be a secret.
    """
    if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
        raise ValueError(f"{brief(name)} is not a header name. Use letters, digits and -")
    if name.lower() in _FRAMING_HEADERS:
        raise ValueError(f"The header {name} is set by the relay. Leave it out")
    if not isinstance(value, str):
        raise ValueError(f"The header {name} is not text. Use str() on its value")
    if _CONTROL.search(value):
        raise ValueError(
            f"The header {name} holds a line break (CR or LF) or another control character. "
            "Remove it"
        )


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in _mapping(headers, "headers").items():
        try:
            check_header(name, value)
        except ValueError as error:
            raise InvalidIntent(f"{error}.") from None
        if name.lower() in CREDENTIAL_HEADERS:
            raise InvalidIntent(
                f"The header {name} would store a credential in the database. Set it in the "
                "destination's `headers`, with ${NAME} for the secret."
            )
    return dict(headers)


def _checked_params(params: Mapping[str, KeyPart]) -> dict[str, str]:
    checked = {}
    for name, value in _mapping(params, "params").items():
        if name in ("id", "key"):
            raise InvalidIntent(
                f"The param {name!r} is taken: {{{name}}} is the effect's own. Rename it."
            )
        text = scalar_text(value)
        if text is None:
            raise InvalidIntent(
                f"The param {name!r} is {brief(value)}. Use text, an int, a UUID or a date."
            )
        if leaves_segment(text):
            raise InvalidIntent(
                f"The param {name!r} is {brief(text)}, which would leave its URL segment. "
                'Use a value that is not empty and has no "." or ".." between slashes.'
            )
        checked[name] = text
    return checked


def leaves_segment(text: str) -> bool:
    """Return whether `text`, put in a URL's path, could make the URL point to another resource.

    That is so if `text` is empty, or is "." or "..", or has one of those as a path segment.
    """
    return not text or _DOT_SEGMENT.search(text) is not None


def _mapping(value: object, what: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InvalidIntent(f"`{what}` is a {type(value).__name__}. Pass a dict.")
    return value


def _times(intent: Intent) -> tuple[int | None, int | None, int | None, int | None]:
    if intent.delay is not None and intent.at is not None:
        raise InvalidIntent("Both `delay` and `at` are given. Keep one.")
    due_in, due_at = _duration_micros(intent.delay, "delay"), _time_micros(intent.at, "at")
    expires_in = expires_at = None
    if isinstance(intent.expires, datetime):
        expires_at = _time_micros(intent.expires, "expires")
    else:
        expires_in = _duration_micros(intent.expires, "expires")
    # A `delay` that ends after an `expires` datetime is not refused, since a valid intent looks
    # like that when it is repeated later.
    due_from_now = due_in if due_at is None else due_at - time.time_ns() // 1000
    for due, expires in ((due_from_now, expires_in), (due_at, expires_at)):
        if due is not None and expires is not None and expires <= due:
            raise InvalidIntent(
                "The effect would expire before it is due. `expires` counts from now: raise it."
            )
    return due_in, due_at, expires_in, expires_at


def _duration_micros(value: object, what: str) -> int | None:
    try:
        return None if value is None else round(parse_duration(value) * 1e6)
    except ValueError as error:
        raise InvalidIntent(f"`{what}`: {error}.") from None


def _time_micros(value: object, what: str) -> int | None:
    if value is None:
        return None
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise InvalidIntent(
            f"`{what}` is {value!r:.80}, not a datetime with a time zone. "
            "Pass one such as datetime.now(UTC)."
        )
    if not 1970 < value.year < 2200:
        raise InvalidIntent(f"`{what}` is in the year {value.year}. Use 1971 to 2199, or None.")
    return round(value.timestamp() * 1e6)
