"""`@idempotent`: runs a view once for each Idempotency-Key, and replays its reply."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from typing import Any, TypeVar, Unpack, overload

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.db import OperationalError, connections, transaction
from django.db.models import Model

from idempotency.calls import flows
from idempotency.http.atomic import AtomicRequest, RequestRefused
from idempotency.http.outcomes import PATIENCE_WITHOUT_CLIENT, AdmittedRequest
from idempotency.http.protocol import Caller, KeyedRequest, KeyProtocol, MiddlewareOptions, refusal
from idempotency.http.replies import Reply
from outbox.errors import SettingsError
from relay.django import conf, view_io
from relay.django.boxes import box
from relay.django.view_io import ViewCall

View = TypeVar("View", bound=Callable[..., Any])
_READS = ("SELECT", "BEGIN", "SAVEPOINT", "RELEASE", "ROLLBACK")


def signed_in_user(request: Any) -> Caller:
    """Return the label of the user's model and the user's pk, or None for an anonymous request.

    This is the default `caller`. The label keeps apart users of different models with equal pks.
    """
    if not hasattr(request, "user"):
        raise SettingsError(
            "@idempotent keeps each user's keys apart, and this request has no `user`. Add "
            "AuthenticationMiddleware to MIDDLEWARE, or pass `caller`."
        )
    if not ((user := request.user) and user.is_authenticated):
        return None
    kind = user._meta.concrete_model._meta.label if isinstance(user, Model) else "not a model"
    if getattr(user, "pk", None) in (None, ""):
        raise SettingsError(
            "@idempotent keeps each user's keys apart by `pk`, and this request's user has none. "
            "Pass a `caller` that returns the user's id."
        )
    return kind, str(user.pk)


@overload
def idempotent(view: View, /) -> View: ...
@overload
def idempotent(
    *, caller: Callable[[Any], Caller] = ..., **options: Unpack[MiddlewareOptions]
) -> Callable[[View], View]: ...
def idempotent(
    view: Any = None,
    /,
    *,
    caller: Callable[[Any], Caller] = signed_in_user,
    **options: Unpack[MiddlewareOptions],
) -> Any:
    """Make a view run once for each Idempotency-Key, and replay its reply to a repeat.

    It decorates a view function, a view's method or a view class. `caller(request)` returns who
    sent the request, since each caller has keys of its own. The other options are those of the
    middleware. See docs/guides/views.md.
    """
    protocol = KeyProtocol.for_views(box, caller, options) if options else _default_protocol()
    decorate = _Guard(protocol, caller).decorate
    return decorate if view is None else decorate(view)


@cache  # `method_decorator` decorates again for each request
def _default_protocol() -> KeyProtocol:
    return KeyProtocol.for_views(box, signed_in_user, {})


class _Guard:
    """Wraps views for `@idempotent`."""

    def __init__(self, protocol: KeyProtocol, caller: Callable[[Any], Caller]) -> None:
        self._protocol, self._caller = protocol, caller

    def decorate(self, view: Any) -> Any:
        if not callable(view) or not callable(self._caller):
            raise SettingsError("@idempotent takes keywords only, and `caller` is a function.")
        if isinstance(view, type):
            for name in view_io.handler_names(view):
                setattr(view, name, self.decorate(getattr(view, name)))
            return view
        block, inside_block = view_io.split_atomic(view)

        @wraps(view)
        def guarded(*arguments: Any, **keywords: Any) -> Any:
            call = ViewCall(view, arguments, keywords)
            if call.is_async_dispatch:
                return guarded_async(*arguments, **keywords)
            if (key := self._key_of(call)) is None:
                return call.run()
            if isinstance(keyed := self._read(call, key), Reply):
                return view_io.response_of(keyed)
            connection = connections[conf.alias()]
            if block and transaction.get_connection(block.using) is connection:
                call.view = inside_block
                return self._in_transaction(call, keyed, connection, block)
            if connection in view_io.open_transactions():
                # Use a savepoint, since the code around the view may catch its exception and
                # commit. That would keep the view's writes with no reply, for a retry to repeat.
                return self._in_transaction(call, keyed, connection, _savepoint(connection))
            return self._under_claim(call, keyed)

        @wraps(view)
        async def guarded_async(*arguments: Any, **keywords: Any) -> Any:
            call = ViewCall(view, arguments, keywords)
            if (key := self._key_of(call)) is None:
                return await call.run()
            # Django cancels a view when its client leaves. Finishing gives the retry a reply.
            task = asyncio.ensure_future(self._under_claim_async(call, key))
            try:
                return await asyncio.shield(task)
            except asyncio.CancelledError:
                await asyncio.wait_for(task, PATIENCE_WITHOUT_CLIENT)
                raise

        return guarded_async if iscoroutinefunction(view) else guarded

    def _key_of(self, call: ViewCall) -> str | Reply | None:
        meta = call.request.META
        if "onceward.guarded" in meta:  # an outer view has the key, as through `super()`
            return None
        key = self._protocol.key_of(call.request.method, meta.get("HTTP_IDEMPOTENCY_KEY"))
        if key is not None:
            meta["onceward.guarded"] = True
        return key

    def _read(self, call: ViewCall, key: str | Reply) -> KeyedRequest | Reply:
        request = call.request
        if isinstance(key, Reply):
            return key
        return self._protocol.refuse_size(request.META.get("CONTENT_LENGTH") or 0) or KeyedRequest(
            self._caller(request),
            key,
            request.method,
            request.path,
            request.META.get("QUERY_STRING", "").encode(errors="surrogatepass"),
            request.META.get("CONTENT_TYPE", ""),
            view_io.body_of(request),
            self._protocol.subject_of(request),
        )

    def _in_transaction(
        self, call: ViewCall, keyed: KeyedRequest, connection: Any, block: Any
    ) -> Any:
        """Run the view inside the atomic block `block`, and save its reply in that transaction."""
        request = None
        try:
            with block:
                request = AtomicRequest(self._protocol, keyed, connection)
                try:
                    with request.as_current(), _before_other_writes(connection, request.claim_now):
                        response = call.rendered(call.run())
                    self._save_in_transaction(request, response, connection)
                except BaseException as error:
                    if request.claimed:
                        flows.run(request.claimed.fail(error))
                    raise
                return response
        except RequestRefused as refused:
            return view_io.response_of(refused.reply)
        except OperationalError as error:  # such as SQLite's "database is locked"
            if request:
                raise
            return view_io.response_of(refusal(error))

    def _save_in_transaction(self, request: AtomicRequest, response: Any, connection: Any) -> None:
        if connection.needs_rollback:
            if request.claimed:
                flows.run(request.claimed.fail("it was rolled back after other work had committed"))
        elif request.claimed:
            _save(request.claimed, response)
        elif response.streaming:
            _save(request.claim_with_commit(), response)
        else:
            view_io.record(request.recording, response)
            request.save()
            if self._protocol.is_sweep_due:
                connection.on_commit(self._protocol.sweep, robust=True)

    def _under_claim(self, call: ViewCall, keyed: KeyedRequest) -> Any:
        """Run a view that has no transaction: commit a claim first, and save the reply after."""
        admitted = flows.run(self._protocol.admit(keyed))
        if isinstance(admitted, Reply):
            return view_io.response_of(admitted)
        try:
            with admitted.attempt.as_current():
                try:
                    response = call.run()
                except Exception as error:
                    response = call.answer_to(error)
                response = call.rendered(response)
        except BaseException as error:
            flows.run(admitted.fail(error))
            raise
        _save(admitted, response)
        return response

    async def _under_claim_async(self, call: ViewCall, key: str | Reply) -> Any:
        keyed = await sync_to_async(self._read)(call, key)
        if isinstance(keyed, Reply):
            return view_io.response_of(keyed)
        admitted = await _in_request_thread(self._protocol.admit(keyed))
        if isinstance(admitted, Reply):
            return view_io.response_of(admitted)
        try:
            with admitted.attempt.as_current():
                try:
                    response = await call.run()
                except Exception as error:
                    response = await sync_to_async(call.answer_to)(error)
                response = await sync_to_async(call.rendered)(response)
        except GeneratorExit:
            raise
        except BaseException as error:
            await _in_request_thread(admitted.fail(error))
            raise
        await sync_to_async(_save)(admitted, response)
        return response


_in_request_thread = sync_to_async(flows.run)


def _save(admitted: AdmittedRequest, response: Any) -> None:
    """Save the reply of a request whose key is claimed, after the view's writes have committed.

    A streamed reply is saved once it has been sent.
    """
    if response.streaming:
        view_io.save_after_stream(admitted, response)
        return
    view_io.record(admitted.recording, response)
    # ATOMIC_REQUESTS nests its blocks so that the last database's commits last.
    to_commit = [each for each in view_io.open_transactions() if not each.needs_rollback]
    if to_commit and not any(map(_is_in_test_case, to_commit)):
        to_commit[-1].on_commit(lambda: flows.run(admitted.save({})))
    else:
        flows.run(admitted.save({}))


def _is_in_test_case(connection: Any) -> bool:
    """Return whether a TestCase holds the transaction, which then never commits."""
    return any(block._from_testcase for block in connection.atomic_blocks)


@contextmanager
def _savepoint(connection: Any) -> Iterator[None]:
    """Open a savepoint that passes a view's `set_rollback(True)` on to the block around it."""
    with transaction.atomic(connection.alias):
        yield
        is_rolled_back = connection.get_rollback()
    if is_rolled_back:
        connection.set_rollback(True)


@contextmanager
def _before_other_writes(ours: Any, prepare: Callable[[], None]) -> Iterator[None]:
    """During the block, call `prepare` before each statement that may write to another database.

    `ours` is the one Django connection that is not watched: that of the view's transaction.
    """

    def watch(execute: Callable[..., Any], sql: Any, *rest: Any) -> Any:
        if not str(sql).lstrip().upper().startswith(_READS):
            prepare()
        return execute(sql, *rest)

    with ExitStack() as watching:
        for connection in connections.all():
            if connection is not ours:
                watching.enter_context(connection.execute_wrapper(watch))
        yield
