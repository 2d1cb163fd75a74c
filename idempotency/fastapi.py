"""Idempotency keys for FastAPI endpoints, with the reply saved in the request's own session."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from typing import Annotated, Any, TypeVar, Unpack

from fastapi import Depends, Header, Request, Response, params
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from idempotency.asgi import Message, Receive, Scope, Send
from idempotency.calls.decorator import ledger_of
from idempotency.calls.flows import run_async
from idempotency.http.atomic import AtomicRequest, RequestRefused
from idempotency.http.outcomes import INCOMPLETE, AdmittedRequest
from idempotency.http.protocol import KeyedRequest, KeyProtocol, MiddlewareOptions, refusal
from idempotency.http.replies import Reply
from outbox import AsyncOutbox, DatabaseUnavailable, Outbox, SettingsError
from outbox.db.adapters import commits

__all__ = ["IdempotentRoute", "idempotent"]

T = TypeVar("T")
_EXCHANGE = "onceward.exchange"


async def _no_subject() -> None:
    return None


def idempotent(
    box: Outbox | AsyncOutbox,
    *,
    session: Callable[..., Any] | params.Depends,
    caller: Callable[..., Any] | params.Depends,
    **options: Unpack[MiddlewareOptions],
) -> Callable[..., Awaitable[None]]:
    """Return a dependency that runs each keyed request once, and commits its session.

    `session` is the dependency that gives the endpoint its SQLAlchemy session, and `caller` is one
    that gives the id of who is calling. The option `subject` is a dependency too. The route must
    be an `IdempotentRoute`.
    """
    session_use, caller_use, subject_use = (
        each if isinstance(each, params.Depends) else Depends(each)
        for each in (session, caller, options.pop("subject", _no_subject))
    )
    protocol, ledger = KeyProtocol.for_views(box, caller_use.dependency, options), ledger_of(box)

    async def admit(
        request: Request,
        tx: Annotated[Any, session_use],
        who: Annotated[Any, caller_use],
        subject: Annotated[Any, subject_use],
        idempotency_key: Annotated[str | None, Header()] = None,  # for the OpenAPI schema
    ) -> None:
        if (exchange := request.scope.get(_EXCHANGE)) is None:
            raise SettingsError(
                "`idempotent` needs to see the reply before the session commits. Before you add "
                "routes, set `app.router.route_class = IdempotentRoute`, or pass "
                "`route_class=IdempotentRoute` to their APIRouter."
            )
        if _has_second_session(request.scope["route"].dependant, session_use):
            raise SettingsError(
                "This endpoint's session is not the one that `idempotent` got, because their "
                "`scope` or `use_cache` differs. Pass the endpoint's as `session=Depends(...)`."
            )
        exchange.join(tx)
        given = request.headers.getlist("idempotency-key")
        key = protocol.key_of(request.method, ",".join(given) if given else None)
        if key is None:
            return
        if isinstance(key, Reply):
            raise RequestRefused(key)
        body = await exchange.read_body(request, protocol)
        kind, query = request.headers.get("content-type", ""), request.scope["query_string"]
        keyed = KeyedRequest(who, key, request.method, request.scope["path"], query, kind, body)
        if not ledger.is_checked:
            try:
                await run_in_threadpool(ledger.check)
            except DatabaseUnavailable as error:
                raise RequestRefused(refusal(error)) from None
        await exchange.admit(protocol, keyed._replace(subject=subject))

    return admit


class IdempotentRoute(APIRoute):
    """The route class that the `idempotent` dependency needs, to save a reply before the commit.

    A route without that dependency behaves like any other.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = scope[_EXCHANGE] = _Exchange(scope, receive, send)
        try:
            await super().handle(scope, exchange.receive, exchange.send)
        except GeneratorExit:
            raise
        except BaseException as error:
            await exchange.finish(error)
            raise
        await exchange.finish()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint = super().get_route_handler()

        async def handler(request: Request) -> Response:
            exchange: _Exchange = request.scope[_EXCHANGE]
            try:
                with exchange.while_endpoint_runs:
                    response = await endpoint(request)
                await exchange.commit(response)
            except RequestRefused as refused:
                await exchange.roll_back()
                status, headers, body = refused.reply
                response = Response(body, status)
                response.raw_headers = [(n.encode(), v.encode("latin-1")) for n, v in headers]
            except Exception:
                # The session's dependency may still commit, and a retry would repeat those writes.
                if exchange.is_keyed:
                    await exchange.roll_back()
                raise
            return response

        return handler


class _Exchange:
    """Follows one request to an `IdempotentRoute`: checks its key, saves its reply and commits.

    The commit is made here, after the endpoint returns and before the reply is sent. A `yield`
    dependency's exit code runs later, which is too late to save the reply or to report a failure.
    """

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self.while_endpoint_runs = ExitStack()
        self._form: list[bytes] | None = [] if _is_keyed_form(scope) else None
        self._tx: Any = None
        self._request: AtomicRequest | None = None
        self._uncommitted_claim: AdmittedRequest | None = None
        self._is_complete = self._is_finished = False

    @property
    def is_keyed(self) -> bool:
        return self._request is not None

    def join(self, tx: Any) -> None:
        self._session, self._tx = commits.blocking_session(tx), tx

    async def read_body(self, request: Request, protocol: KeyProtocol) -> bytes:
        if not (too_large := protocol.refuse_size(request.headers.get("content-length", 0))):
            body = b"".join(self._form) if self._form else await request.body()
            if not (too_large := protocol.refuse_size(len(body))):
                return body
        raise RequestRefused(too_large)

    async def admit(self, protocol: KeyProtocol, keyed: KeyedRequest) -> None:
        if self._request:  # both the router and the route have the dependency
            return
        self._protocol = protocol
        self._request = await self._in_session(AtomicRequest, protocol, keyed, self._session)
        self.while_endpoint_runs.enter_context(self._request.as_current())
        self.while_endpoint_runs.callback(
            commits.watch_commits(self._session, self._before_commit, self._after_commit)
        )

    async def commit(self, response: Response) -> None:
        if self._tx is None:
            return
        is_whole = hasattr(response, "body")  # a stream or a file is not
        if (request := self._request) and is_whole:
            self._record({"status": response.status_code, "headers": response.raw_headers})
            self._record({"body": response.body})
        await self._in_session(self._save_and_commit, is_whole)
        if request and is_whole:
            await self.finish()
            if self._protocol.is_sweep_due:
                await run_in_threadpool(self._protocol.sweep)

    async def roll_back(self) -> None:
        await self._in_session(self._session.rollback)

    async def finish(self, error: BaseException | None = None) -> None:
        """Record the request's outcome, if a claim on its key has already been committed.

        If no claim has been committed, nothing is needed: the request's effect is written in the
        session's transaction, and commits or rolls back with the endpoint's own writes.
        """
        if self._is_finished:
            return
        self._is_finished = True
        if claimed := self._request and self._request.claimed:
            has_reply = self._is_complete and error is None
            await run_async(
                claimed.save(self._scope) if has_reply else claimed.fail(error or INCOMPLETE)
            )

    async def receive(self) -> Message:
        message = await self._receive()
        if self._form is not None:  # FastAPI parses a form as it arrives, and keeps no copy
            self._form.append(message.get("body", b""))
        return message

    async def send(self, message: Message) -> None:
        if self._request and not self._is_finished:
            self._record(message)
        await self._send(message)

    def _record(self, message: Message) -> None:
        assert self._request
        if "status" in message:
            headers = [(n.decode("latin-1"), v.decode("latin-1")) for n, v in message["headers"]]
            self._request.recording.start(message["status"], headers)
        elif "body" in message:
            self._request.recording.add(message["body"])
            self._is_complete = not message.get("more_body")

    def _save_and_commit(self, is_whole: bool) -> None:
        self._session.flush()  # so that our statements, which take locks, come last
        if self._request and is_whole and not self._request.claimed:
            self._request.save()
        elif self._request:
            self._before_commit()
        self._session.commit()
        if not is_whole:
            self._after_commit()

    def _before_commit(self) -> None:
        if self._request and not self._request.claimed:
            self._uncommitted_claim = self._request.claim_with_commit()

    def _after_commit(self) -> None:
        if self._request and not self._request.claimed:
            self._request.claimed = self._uncommitted_claim

    async def _in_session(self, work: Callable[..., T], *arguments: Any) -> T:
        if self._tx is self._session:
            return await run_in_threadpool(work, *arguments)
        result: T = await self._tx.run_sync(lambda _: work(*arguments))
        return result


def _has_second_session(dependant: Dependant, ours: params.Depends) -> bool:
    """Return whether the endpoint would get a different session than the dependency `ours` gives.

    FastAPI shares a dependency's value only between cached uses that have the same scope.
    """
    is_shared = dependant.use_cache and (dependant.scope == "function") == (
        ours.scope == "function"
    )
    return (dependant.call is ours.dependency and not is_shared) or any(
        _has_second_session(each, ours) for each in dependant.dependencies
    )


def _is_keyed_form(scope: Scope) -> bool:
    headers = dict(scope["headers"])
    return b"idempotency-key" in headers and b"form" in headers.get(b"content-type", b"").lower()
