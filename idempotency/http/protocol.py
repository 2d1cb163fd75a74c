"""Decides whether a request with an Idempotency-Key is run, replayed or refused."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple, Self, TypedDict

import msgspec

from idempotency.calls.claiming import claim_or_wait
from idempotency.calls.decorator import ledger_of
from idempotency.calls.flows import Flow
from idempotency.calls.policy import parse_policy
from idempotency.calls.requests import CallRequest
from idempotency.http import frameworks, replies
from idempotency.http.outcomes import AdmittedRequest
from idempotency.http.replies import Recording, Reply, StoredReply, declared_length, problem
from idempotency.serialization import results
from idempotency.serialization.arguments import Content, content_of
from outbox import (
    AsyncOutbox,
    DatabaseUnavailable,
    Effect,
    EffectCancelled,
    EncryptionError,
    InProgress,
    NotApplied,
    Outbox,
    OutcomeUnknown,
    PayloadMismatch,
    ResultUnavailable,
    SettingsError,
)
from outbox.common.clock import clock
from outbox.common.durations import DurationLike
from outbox.config.parsing import refuse_unknown, seconds
from outbox.model.keys import Key, KeyPart, check_name, key_text
from outbox.model.subjects import digest_of
from outbox.store.idempotency import expiry
from outbox.store.recovery import restores

Caller = Key | KeyPart | bytes | None
MAX_KEY_CHARS = 255
LARGEST_RESPONSE = 2 * 2**20  # in base64, this still fits the limit on results

# These statuses refuse a request before any work is done. 408 and 403 are left out: a timeout
# layer sends 408 while the handler still works, and a handler can answer 403 halfway through.
_NOT_APPLIED = (401, 425, 429)
_SWEEP_EVERY = 60.0
_QUOTED = re.compile(r'"((?:[ !#-\[\]-~]|\\["\\])*)"')
_BARE = re.compile(r"[!#-+\--~]+( +[!#-+\--~]+)*")  # no comma: servers join two headers with it
_BOUNDARY = re.compile(r'multipart/.*\bboundary="?([^";]+)', re.IGNORECASE)


class _CallerUnknown(Exception):
    pass


# The errors that keep a request from running. `refusal` has the reply to each.
REFUSALS = (
    _CallerUnknown,
    PayloadMismatch,
    InProgress,
    OutcomeUnknown,
    EffectCancelled,
    DatabaseUnavailable,
    EncryptionError,
    NotApplied,
)


class MiddlewareOptions(TypedDict, total=False):
    """The keyword options of `IdempotencyMiddleware`. docs/guides/middleware.md explains each."""

    name: str
    methods: Collection[str]
    required: bool
    ttl: DurationLike
    lease: DurationLike
    not_applied: Collection[int]
    max_request_bytes: int
    max_response_bytes: int
    subject: Callable[..., Any]


class KeyedRequest(NamedTuple):
    caller: Caller
    key: str
    method: str
    path: str
    query: bytes
    content_type: str
    body: bytes
    subject: Caller = None  # None stands for the caller


class KeyProtocol:
    """Applies one set of middleware options to requests: reads their keys, and claims them.

    `where` names the middleware or decorator in errors about its options.
    """

    def __init__(
        self,
        box: Outbox | AsyncOutbox,
        caller: object,
        options: MiddlewareOptions,
        where: str = "IdempotencyMiddleware",
    ) -> None:
        refuse_unknown(options, MiddlewareOptions.__optional_keys__, where)
        if not callable(caller):
            raise SettingsError(
                f"{where}: caller is not a function. Pass one that returns who makes a request."
            )
        self.subject_of: Callable[..., Any] = options.get("subject", _no_subject)
        if not callable(self.subject_of):
            raise SettingsError(
                f"{where}: subject is not a function. Pass one that says whom a request is about."
            )
        self._ledger = ledger_of(box)
        self._name = check_name(options.get("name", "requests"), "name for the middleware")
        methods = options.get("methods", ("POST", "PATCH"))
        self._methods = {m.upper() for m in ([methods] if isinstance(methods, str) else methods)}
        self._required = options.get("required", False)
        self.not_applied = frozenset(options.get("not_applied", _NOT_APPLIED))
        self._ttl = seconds(options.get("ttl", "24h"), f"{where}: ttl")
        policy = parse_policy({"wait": 0, "lease": options.get("lease", "15s")}, where)
        self._policy = replace(policy, ttl=self._ttl)
        self.max_request_bytes = options.get("max_request_bytes", 16 * 2**20)
        if not isinstance(self.max_request_bytes, int) or self.max_request_bytes < 0:
            raise SettingsError(f"{where}: max_request_bytes is a number of bytes, such as 2**24.")
        largest = self._max_response_bytes = options.get("max_response_bytes", LARGEST_RESPONSE)
        if not isinstance(largest, int) or not 0 <= largest <= LARGEST_RESPONSE:
            raise SettingsError(f"{where}: max_response_bytes is 0 to {LARGEST_RESPONSE:,}.")
        self._sweep_at = 0.0
        frameworks.listen()

    @classmethod
    def for_views(
        cls, box: Outbox | AsyncOutbox, caller: object, options: MiddlewareOptions
    ) -> Self:
        """Build a `KeyProtocol` for a single view or endpoint, not for a whole application.

        The option `ttl` expires every key of the destination `name`, and views share one
        destination by default. So `ttl` is refused without `name`, since it would expire other
        views' keys too.
        """
        if "ttl" in options and "name" not in options:
            raise SettingsError(
                "idempotent: keys expire by name, so this `ttl` would apply to other views' keys "
                "too. Pass a `name` of its own with it."
            )
        return cls(box, caller, options, "idempotent")

    def key_of(self, method: str, header: str | None) -> str | Reply | None:
        """Parse a request's Idempotency-Key header, and return the key.

        Return an error reply if the key is invalid, or is required and missing. Return None if the
        request is to run without a key.
        """
        if method not in self._methods:
            return None
        if header is None:
            detail = "This operation needs an Idempotency-Key header, such as a UUID."
            return problem(400, "key_missing", detail) if self._required else None
        header, key = header.strip(" \t"), ""
        if len(header) <= 2 * MAX_KEY_CHARS + 2:
            if quoted := _QUOTED.fullmatch(header):
                key = re.sub(r"\\(.)", r"\1", quoted[1])
            elif _BARE.fullmatch(header):
                key = header
        if 0 < len(key) <= MAX_KEY_CHARS:
            return key
        detail = f"Send one Idempotency-Key of 1 to {MAX_KEY_CHARS} printable ASCII characters."
        return problem(400, "key_invalid", detail)

    def refuse_size(self, size: int | str) -> Reply | None:
        """Return a 413 reply if `size`, a byte count or a Content-Length header, is too large."""
        if isinstance(size, str):
            size = declared_length(size) or 0
        if size <= self.max_request_bytes:
            return None
        detail = f"A request with an Idempotency-Key may have {self.max_request_bytes:,} bytes."
        return problem(413, "request_too_large", detail)

    def admit(self, request: KeyedRequest) -> Flow[AdmittedRequest | Reply]:
        """Claim the request's key so that the application may run.

        If it must not run, return the reply to send instead: the saved one, or an error.
        """
        try:
            got = yield from claim_or_wait(self.call_of(request))
        except REFUSALS as error:
            return refusal(error)
        if isinstance(got, Effect):
            return replay(got, request.path)
        return AdmittedRequest(got, self.new_recording(), self.not_applied, self.sweep)

    def new_recording(self) -> Recording:
        return Recording(self._max_response_bytes)

    @property
    def is_sweep_due(self) -> bool:
        return clock() >= self._sweep_at

    def sweep(self) -> None:
        """Delete a batch of keys that are older than `ttl`, unless that was done recently."""
        if self.is_sweep_due:
            self._sweep_at = clock() + min(self._ttl, _SWEEP_EVERY)
            with suppress(DatabaseUnavailable):
                if self._ledger.run(expiry.sweep(self._name, self._ttl)) > expiry.BATCH // 2:
                    self._sweep_at = 0.0  # more keys have expired, so sweep again next time

    def call_of(self, request: KeyedRequest) -> CallRequest:
        """Describe an HTTP request as a wrapped call, with a key that is private to its caller."""
        if request.caller in (None, "", b""):
            raise _CallerUnknown
        body = request.body
        if boundary := _BOUNDARY.match(request.content_type):  # each retry has a new boundary
            body = body.replace(b"--" + boundary[1].encode("latin-1"), b"--")
        digests = {"query": sha256(request.query).hexdigest(), "body": sha256(body).hexdigest()}
        # The caller's id may be a secret, so only digests of it are stored.
        caller = _as_text(request.caller, "caller")
        key = f"{sha256(caller.encode(errors='surrogatepass')).hexdigest()[:32]}:{request.key}"
        subject = digest_of(caller)
        if request.subject not in (None, "", b""):
            subject = key_text(_as_text(request.subject, "subject"), "subject")

        def content_at(path: str) -> Content:
            shown = {"method": request.method, "path": path}
            return content_of(shown | digests, shown)

        def aliases(first: bytes) -> Iterator[bytes]:
            # A client that is redirected from /orders to /orders/ sends its key to both.
            path = msgspec.json.decode(first or b"{}").get("path", "")
            if path.rstrip("/") == request.path.rstrip("/"):
                yield content_at(path).fingerprint

        content = content_at(request.path)._replace(aliases=aliases)
        ledger = self._ledger.current
        return CallRequest(ledger, self._policy, self._name, key, content, subject=subject)


def refusal(error: Exception) -> Reply:
    """Return the HTTP error reply for the exception that kept a request from running.

    An exception with no reply of its own, as from an outage, a pause or a halt, gives a 503.
    """
    match error:
        case _CallerUnknown():
            return problem(401, "caller_unknown", "Sign in to use an Idempotency-Key.")
        case PayloadMismatch():
            return _key_reused()
        case InProgress():
            return replies.in_progress()
        case OutcomeUnknown() if error.effect.error == restores.HELD_CALL:
            return replies.held()  # don't advise a new key, which would be held too
        case OutcomeUnknown():
            detail = (
                "The outcome of the first request with this Idempotency-Key is unknown: it may "
                "have taken effect, so it is not run again. Check before you use a new key."
            )
            return problem(500, "outcome_unknown", detail, id=error.effect.id_text)
        case EffectCancelled():
            detail = "The request with this Idempotency-Key was cancelled, and took no effect."
            return problem(410, "cancelled", detail)
    results.log.error("A request was refused. %s", error)  # an outage, a pause or a halt
    return problem(503, "unavailable", "The request was not run. Retry with the same key.")


def _key_reused() -> Reply:
    detail = "This Idempotency-Key was used for another request. Use a new key."
    return problem(422, "key_reused", detail)


def _no_subject(*_: object) -> None:
    return None


def _as_text(who: Any, what: str) -> str:
    if isinstance(who, bytes):  # ASGI's headers are bytes
        return who.decode("latin-1")
    return (
        who if isinstance(who, str) else key_text(who if isinstance(who, tuple) else (who,), what)
    )


def replay(effect: Effect, path: str) -> Reply:
    """Return the saved reply of a succeeded request, or an error reply if it can't be replayed."""
    more = {}
    with suppress(ResultUnavailable):
        stored: StoredReply = results.from_stored(effect, StoredReply)
        # If the saved reply redirects here, as from /orders to /orders/, a replay would loop.
        was_redirected = stored.status in (307, 308) and effect.payload["path"] != path
        if was_redirected and (replies.redirect_path(stored.headers) or "").endswith(path):
            return _key_reused()
        if not stored.too_large:
            return stored.replay()
        more["original_status"] = stored.status
    detail = (
        "The first request with this Idempotency-Key was completed, but its reply is not kept. "
        "Do not send it again: read the resource instead."
    )
    return problem(410, "reply_not_kept", detail, **more)
