"""Converts Django's and the REST framework's requests and responses for `@idempotent`.

The REST framework is looked up in `sys.modules`, so a project without it never imports it.
"""

import inspect
import json
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from hashlib import sha256
from types import MethodType
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.core.files import File
from django.core.handlers.exception import response_for_exception
from django.db import connections
from django.db.transaction import Atomic, atomic
from django.http import Http404, HttpRequest, HttpResponse, RawPostDataException
from django.utils.datastructures import MultiValueDict

from idempotency.calls import flows
from idempotency.http.outcomes import AdmittedRequest
from idempotency.http.replies import Recording, Reply
from outbox.errors import SettingsError

# A view raises these to get a 4xx response. Any other exception counts as a crash.
_ANSWERS = (Http404, PermissionDenied, BadRequest, SuspiciousOperation)
_VIEWSET_ACTIONS = ("create", "update", "partial_update", "destroy")
_DECORATED_BY_ATOMIC = atomic(print).__code__
_TOO_EARLY = (
    "The REST framework has not authenticated the user yet where this @idempotent runs. "
    "Put it under @api_view, on a method such as `post` or `create`, or on the view's class."
)


class ViewCall:
    """A view function or method, with the request and the other arguments to call it with."""

    def __init__(
        self, view: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        self.view, self._arguments, self._keywords = view, arguments, keywords
        first = arguments[0]
        self.request = first if isinstance(first, HttpRequest) or _is_rest(first) else arguments[1]
        self._rest_view = self.request.parser_context["view"] if _is_rest(self.request) else None
        routed = getattr(self.request.resolver_match, "func", None)
        if not self._rest_view and hasattr(getattr(routed, "cls", None), "perform_authentication"):
            raise SettingsError(_TOO_EARLY)
        # The `dispatch` of a class with async methods is a plain function that returns a coroutine.
        is_dispatch = getattr(view, "__name__", "") == "dispatch"
        self.is_async_dispatch = is_dispatch and iscoroutinefunction(routed)

    def run(self) -> Any:
        return self.view(*self._arguments, **self._keywords)

    def answer_to(self, error: Exception) -> Any:
        """Return the response that an exception such as Http404 stands for. Raise any other."""
        for connection in open_transactions():  # the exception would have rolled these back
            connection.set_rollback(True)
        if self._rest_view:
            rest_error = sys.modules["rest_framework.exceptions"].APIException
            if isinstance(error, rest_error | Http404 | PermissionDenied):
                return self._rest_view.handle_exception(error)
        if isinstance(error, _ANSWERS):
            return response_for_exception(getattr(self.request, "_request", self.request), error)
        raise error

    def rendered(self, response: Any) -> Any:
        """Render a lazy response now, so that its body can be saved. Django would do that later."""
        if not hasattr(response, "status_code"):
            raise ValueError(f"The view returned a {type(response).__name__}, not an HttpResponse.")
        if self._rest_view:
            response = self._rest_view.finalize_response(self.request, response)
        return response.render() if hasattr(response, "render") else response


def open_transactions() -> list[Any]:
    """Return the connections that are in an atomic block. Those of a TestCase don't count."""
    return [
        connection
        for connection in connections.all(initialized_only=True)
        if any(not block._from_testcase for block in connection.atomic_blocks)
    ]


def handler_names(view_class: type) -> list[str]:
    """Return the names of a view class's or viewset's methods that may write, such as `post`."""
    actions = getattr(view_class, "get_extra_actions", None)
    names = ["post", "put", "patch", "delete"]
    if actions:
        names = [*_VIEWSET_ACTIONS, *{name for a in actions() for name in a.mapping.values()}]
    if not (names := [name for name in names if hasattr(view_class, name)]):
        raise SettingsError(
            f"{view_class.__name__} has no method such as `post` or `create` for @idempotent to "
            "guard. Put @idempotent on the class that defines one, or on the method."
        )
    return names


def split_atomic(view: Any) -> tuple[Any, Any]:
    """Separate a view from its `@transaction.atomic` decorator.

    Return the `Atomic` and the undecorated view, or None and the view if it has no such decorator.
    The caller can then open the atomic block itself, and save the view's reply in that transaction.
    """
    method = view.func if isinstance(view, partial) and not view.args else view  # method_decorator
    if getattr(method, "__code__", None) is _DECORATED_BY_ATOMIC:
        inside = inspect.getclosurevars(method).nonlocals
        if isinstance(block := inside["self"], Atomic):
            instance = (method.__self__,) if isinstance(method, MethodType) else ()
            return block, partial(inside["func"], *instance)
    return None, view


def body_of(request: Any) -> bytes:
    """Return bytes that stand for the request's body, to compare it with a retry's.

    That is the raw body if Django still has it, and otherwise the parsed data as JSON. The CSRF
    check may have consumed an upload, and under the REST framework any other body too.
    """
    is_multipart = request.META.get("CONTENT_TYPE", "").lower().startswith("multipart/form-data")
    if not (is_multipart and (_is_rest(request) or request.method == "POST")):
        try:
            return bytes(request.body)
        except RawPostDataException:
            if not _is_rest(request):
                raise
    parsed = [request.data] if _is_rest(request) else [request.POST, request.FILES]
    lists = [list(each.lists()) if isinstance(each, MultiValueDict) else each for each in parsed]
    return json.dumps(lists, default=_describe).encode()


def response_of(reply: Reply) -> Any:
    response = HttpResponse(reply.body, status=reply.status)
    del response["Content-Type"]
    for name, value in reply.headers:
        response[name.title()] = value
    return response


def record(recording: Recording, response: Any) -> None:
    # A view's own Content-Length is left out, since the body is known to be whole.
    headers = [header for header in response.items() if header[0].lower() != "content-length"]
    recording.start(response.status_code, headers)
    recording.add(response.content)


def save_after_stream(admitted: AdmittedRequest, response: Any) -> None:
    """Wrap a streaming response so that it is saved once it has been sent.

    If the stream is cut short, the request's outcome is recorded as unknown.
    """
    recording, chunks = admitted.recording, response.streaming_content
    recording.start(response.status_code, response.items())

    def recorded() -> Iterator[bytes]:
        try:
            for chunk in chunks:
                recording.add(chunk)
                yield chunk
        except BaseException as error:
            flows.run(admitted.fail(error))
            raise
        flows.run(admitted.save({}))

    async def recorded_async() -> AsyncIterator[bytes]:
        try:
            async for chunk in chunks:
                recording.add(chunk)
                yield chunk
        except BaseException as error:
            await flows.run_async(admitted.fail(error))
            raise
        await sync_to_async(flows.run)(admitted.save({}))

    response.streaming_content = recorded_async() if response.is_async else recorded()


def _is_rest(request: object) -> bool:
    module = sys.modules.get("rest_framework.request")
    return module is not None and isinstance(request, module.Request)


def _describe(value: Any) -> object:
    if not isinstance(value, File):
        return str(value)
    digest = sha256()
    for chunk in value.chunks():
        digest.update(chunk)
    value.seek(0)
    return value.name, digest.hexdigest()
