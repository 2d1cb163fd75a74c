"""The Idempotency-Key protocol, apart from ASGI and WSGI."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, TypedDict

import msgspec

from idempotency.calls.claiming import CallRequest, begin
from idempotency.calls.decorator import ledger_of
from idempotency.calls.flows import Blocking, Flow
from idempotency.calls.holding import CallerAttempt
from idempotency.calls.policy import parse_policy
from idempotency.http import frameworks
from idempotency.http.replies import (
    Recording,
    Reply,
    StoredReply,
    declared_length,
    problem,
    redirect_path,
)
from idempotency.serialization import results
from idempotency.serialization.arguments import Content, content_of
from outbox import (
    AsyncOutbox,
    DatabaseUnavailable,
    Effect,
    EffectCancelled,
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
from outbox.common.redaction import describe_error
from outbox.config.parsing import refuse_unknown, seconds
from outbox.model.keys import Key, KeyPart, check_name, key_text
from outbox.model.states import Ending, Outcome
from outbox.store.idempotency import expiry
from outbox.store.recovery import restores

Caller = Key | KeyPart | bytes | None
MAX_KEY_CHARS = 255
LARGEST_RESPONSE = 2 * 2**20  # in base64 it still fits a result
# How long an application goes on streaming for a client that has left, so that it can be saved.
PATIENCE_WITHOUT_CLIENT = 60.0

# By their definitions these turn a request away at the door, and ask for it to be sent again.
# A 408 is not among them, since timeout layers send it while the handler goes on working.
# Nor is a 403, which a handler can give halfway through its work.
_NOT_APPLIED = (401, 425, 429)
_SWEEP_EVERY = 60.0
_QUOTED = re.compile(r'"((?:[ !#-\[\]-~]|\\["\\])*)"')
_BARE = re.compile(r"[!#-+\--~]+( +[!#-+\--~]+)*")  # a comma is two headers, joined by a server
_BOUNDARY = re.compile(r'multipart/.*\bboundary="?([^";]+)', re.IGNORECASE)


class MiddlewareOptions(TypedDict, total=False):
    """docs/middleware.md explains each."""

    name: str
    methods: Collection[str]
    required: bool
    ttl: DurationLike
    lease: DurationLike
    not_applied: Collection[int]
    max_request_bytes: int
    max_response_bytes: int


class KeyedRequest(NamedTuple):
    caller: Caller
    key: str
    method: str
    path: str
    query: bytes
    content_type: str
    body: bytes


class KeyProtocol:
    def __init__(
        self, box: Outbox | AsyncOutbox, caller: object, options: MiddlewareOptions
    ) -> None:
        where = "IdempotencyMiddleware"
        refuse_unknown(options, MiddlewareOptions.__optional_keys__, where)
        if not callable(caller):
            raise SettingsError(
                f"{where}: caller is not a function. Pass one that returns who makes a request."
            )
        self._ledger = ledger_of(box)
        self._name = check_name(options.get("name", "requests"), "name for the middleware")
        methods = options.get("methods", ("POST", "PATCH"))
        self._methods = {m.upper() for m in ([methods] if isinstance(methods, str) else methods)}
        self._required = options.get("required", False)
        self._not_applied = frozenset(options.get("not_applied", _NOT_APPLIED))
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

    def key_of(self, method: str, header: str | None) -> str | Reply | None:
        """The request's key, or a refusal, or None for a request that passes untouched."""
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
        """`size` counts what was read so far, or is the Content-Length header."""
        if isinstance(size, str):
            size = declared_length(size) or 0
        if size <= self.max_request_bytes:
            return None
        detail = f"A request with an Idempotency-Key may have {self.max_request_bytes:,} bytes."
        return problem(413, "request_too_large", detail)

    def admit(self, request: KeyedRequest) -> Flow[CallerAttempt | Reply]:
        """A claim under which to run the application, or the reply to give in its place."""
        if request.caller in (None, "", b""):
            return problem(401, "caller_unknown", "Sign in to use an Idempotency-Key.")
        try:
            got = yield from begin(self._ledger, self._request(request), self._policy)
        except PayloadMismatch:
            return _key_reused()
        except InProgress:
            detail = "The first request with this Idempotency-Key is still running. Retry later."
            return problem(409, "in_progress", detail)
        except OutcomeUnknown as unknown:
            if unknown.effect.error == restores.HELD_CALL:  # a new key would be held as well
                detail = "Requests are held after a restore. Retry later with the same key."
                return problem(503, "unavailable", detail)
            detail = (
                "The outcome of the first request with this Idempotency-Key is unknown: it may "
                "have taken effect, so it is not run again. Check before you use a new key."
            )
            return problem(500, "outcome_unknown", detail, id=unknown.effect.id_text)
        except EffectCancelled:
            detail = "The request with this Idempotency-Key was cancelled, and took no effect."
            return problem(410, "cancelled", detail)
        except (DatabaseUnavailable, NotApplied) as error:  # the latter: it is paused
            results.log.error("A request was refused. %s", error)
            return problem(503, "unavailable", "The request was not run. Retry with the same key.")
        return got if isinstance(got, CallerAttempt) else _replay(got, request.path)

    def recording(self) -> Recording:
        return Recording(self._max_response_bytes)

    def save(
        self, held: CallerAttempt, recording: Recording, scope: Mapping[str, Any]
    ) -> Flow[None]:
        """The application has returned. `scope` is its ASGI scope or its WSGI environ."""
        if not recording.status or recording.is_cut_short:
            outcome = Outcome(Ending.UNKNOWN, "the application gave no complete reply")
        elif recording.status >= 500 and (crash := frameworks.crash_in(held)):
            outcome = Outcome(Ending.UNKNOWN, describe_error(crash))
        elif recording.status in self._not_applied or _is_routers_redirect(
            recording, held.effect.payload["path"], scope
        ):
            outcome = Outcome(Ending.NOT_APPLIED, f"HTTP {recording.status}")
        else:
            stored = results.to_stored(recording.stored(), StoredReply, held.effect)
            outcome = Outcome(Ending.APPLIED, result=stored)
        yield Blocking(partial(self._finish, held, outcome))

    def save_failure(self, held: CallerAttempt, cause: BaseException | str) -> Flow[None]:
        """The application may have done part of its work, so the key is not free."""
        detail = cause if isinstance(cause, str) else describe_error(cause)
        yield Blocking(partial(self._finish, held, Outcome(Ending.UNKNOWN, detail)))

    def _finish(self, held: CallerAttempt, outcome: Outcome) -> None:
        try:
            held.finish(outcome)
        except DatabaseUnavailable as error:  # the client still gets its reply
            results.log.error("The outcome of %r is not recorded yet. %s", held.effect, error)
            return
        if clock() >= self._sweep_at:
            self._sweep_at = clock() + min(self._ttl, _SWEEP_EVERY)
            with suppress(DatabaseUnavailable):
                if self._ledger.run(expiry.sweep(self._name, self._ttl)) > expiry.BATCH // 2:
                    self._sweep_at = 0.0  # more is waiting

    def _request(self, request: KeyedRequest) -> CallRequest:
        body = request.body
        if boundary := _BOUNDARY.match(request.content_type):  # clients draw a new one each time
            body = body.replace(b"--" + boundary[1].encode("latin-1"), b"--")
        digests = {"query": sha256(request.query).hexdigest(), "body": sha256(body).hexdigest()}
        key = f"{_digest(request.caller)}:{request.key}"

        def content_at(path: str) -> Content:
            shown = {"method": request.method, "path": path}
            return content_of(shown | digests, shown)

        def aliases(first: bytes) -> Iterator[bytes]:
            # A client that is redirected from /orders to /orders/ sends its key to both.
            path = msgspec.json.decode(first or b"{}").get("path", "")
            if _same_but_for_slash(path, request.path):
                yield content_at(path).fingerprint

        return CallRequest(self._name, key, content_at(request.path)._replace(aliases=aliases))


def _same_but_for_slash(path: str, other: str) -> bool:
    return path.rstrip("/") == other.rstrip("/")


def _is_routers_redirect(recording: Recording, path: str, scope: Mapping[str, Any]) -> bool:
    """Whether the framework, and no handler, sent the client on to the path's proper spelling."""
    if recording.status not in (301, 307, 308) or recording.location is None:
        return False
    found = frameworks.found_a_handler(scope)
    if found is None:
        # 307 and 308 ask for the same request again. A 301 could follow real work.
        return recording.status != 301 and _same_but_for_slash(recording.location, path)
    # Behind a proxy, the framework may have put a prefix before the path.
    return not found and recording.location.rstrip("/").endswith(path.rstrip("/"))


def _follows_redirect(stored: StoredReply, effect: Effect, path: str) -> bool:
    """Whether the saved reply is what sent the client here, from the path's other spelling."""
    if stored.status not in (307, 308) or effect.payload["path"] == path:
        return False
    return (redirect_path(stored.headers) or "").endswith(path)


def _key_reused() -> Reply:
    detail = "This Idempotency-Key was used for another request. Use a new key."
    return problem(422, "key_reused", detail)


def _digest(caller: Any) -> str:
    """A caller may be named by a token, so only this is stored."""
    if isinstance(caller, bytes):  # as ASGI's headers come
        caller = caller.decode("latin-1")
    elif not isinstance(caller, str):
        caller = key_text(caller if isinstance(caller, tuple) else (caller,), "caller")
    return sha256(caller.encode(errors="surrogatepass")).hexdigest()[:32]


def _replay(effect: Effect, path: str) -> Reply:
    more = {}
    with suppress(ResultUnavailable):
        stored: StoredReply = results.from_stored(effect, StoredReply)
        if _follows_redirect(stored, effect, path):
            return _key_reused()  # a replay would send the client round in a circle
        if not stored.too_large:
            return stored.replay()
        more["original_status"] = stored.status
    detail = (
        "The first request with this Idempotency-Key was completed, but its reply is not kept. "
        "Do not send it again: read the resource instead."
    )
    return problem(410, "reply_not_kept", detail, **more)
