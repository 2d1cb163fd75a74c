"""The dashboard's ASGI app: its routes, and the checks that every request must pass."""

import asyncio
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    HTMLResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from outbox.common.redaction import safe_detail
from outbox.config.settings import Settings
from outbox.errors import DatabaseUnavailable, OutboxError, SchemaError
from outbox.ledger import Ledger
from relay.dashboard import access, rendering
from relay.dashboard.access import Access, Authenticate
from relay.dashboard.context import (
    DashboardContext,
    Page,
    PageContent,
    PageRequest,
    Redirect,
    problem,
)
from relay.dashboard.pages import actions, approvals, bulk, cursors, effects, jobs, overview
from relay.dashboard.wording import ACTION_WORDING

ADMIN_USER = "onceward.admin_user"  # the key of an `AdminUser` in the ASGI scope
MAX_FORM_BYTES = 4 * 2**20
PROGRESS_AFTER = 0.7  # seconds before a slow page starts to stream its progress

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_ASSETS = {"style.css": "text/css", "live.js": "text/javascript", "icon.svg": "image/svg+xml"}
_WRONG_HOST = (
    "The dashboard does not answer to this host name. Start it with --allow-host NAME, or pass "
    "allowed_hosts where it is mounted.\n"
)


class AdminUser(NamedTuple):
    """A user whom Django's admin has signed in, with what that user may do in the dashboard."""

    name: str
    may_act: bool
    admin_url: str
    may_approve: bool = False


class Dashboard:
    """The dashboard as an ASGI app, to serve or to mount under any prefix.

    Pass either `token` or `authenticate`, which takes a Starlette request and returns the user's
    name or None. `allowed_hosts` are the names that browsers reach the dashboard by, besides
    loopback. To share a box's database connections, pass its `ledger`.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        token: str | None = None,
        authenticate: Authenticate | None = None,
        allowed_hosts: Collection[str] = (),
        read_only: bool = False,
        ledger: Ledger | None = None,
    ) -> None:
        self._access = Access(token, authenticate, allowed_hosts)
        self.context = DashboardContext(settings or Settings.load(), ledger)
        self._read_only = read_only
        routes = [
            *(_asset(name, media_type) for name, media_type in _ASSETS.items()),
            self._route("/", overview.overview),
            self._route("/charts", overview.charts),
            self._route("/effects", effects.effects),
            self._route("/effects/{id}", effects.effect, actions.act_on_one),
            self._route("/effects/{id}/decision", effects.effect, approvals.decide),
            self._route("/approvals", approvals.waiting),
            self._route("/bulk", bulk.count, bulk.act, slow=True),
            self._route("/destinations", overview.destinations),
            self._route("/destination", overview.destination, actions.pause_or_resume),
            self._route("/tenant", overview.tenant),
            self._route("/reconcile", actions.reconcile_form, actions.reconcile, slow=True),
            self._route("/cursors", cursors.cursors),
            self._route("/cursor", cursors.cursor),
            self._route("/jobs", jobs.jobs),
            self._route("/job", jobs.job, jobs.reset_step),
            Route("/sign-out", self._sign_out, methods=["POST"]),
            self._route("/{anything:path}", _no_such_page),
        ]
        self._router = Router(routes, redirect_slashes=False)

    def close(self) -> None:
        """Close the database connections. They reopen on demand."""
        self.context.ledger.database.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        # A request from Django's admin has had its host checked against ALLOWED_HOSTS.
        is_checked = scope["type"] != "http" or ADMIN_USER in scope
        if not (is_checked or self._access.knows_host(Request(scope))):
            await PlainTextResponse(_WRONG_HOST, 400)(scope, receive, send_with_headers)
        else:
            await self._router(scope, receive, send_with_headers)

    def _route(self, path: str, get: Page, post: Page | None = None, slow: bool = False) -> Route:
        """Return a route that checks access, and then calls the page function `get` or `post`."""

        async def endpoint(request: Request) -> Response:
            visit = self._visit(request)
            page = post if request.method == "POST" else get
            try:
                response = await self._refusal(request, visit, page)
            except OutboxError as error:  # checking a session needs the database
                response = _respond(visit, _error_page(error))
            if not response:
                response = await _answer(visit, page or _no_such_page, slow)
            if self._access.is_token(_given_token(request, visit) or ""):
                self._access.sign_in(request, response)
            if visit.user == "":
                access.remember_name(request, response, visit.name)
            access.remember_csrf(request, response, visit.csrf)
            return response

        return Route(path, endpoint, methods=["GET", "POST"])

    def _visit(self, request: Request) -> PageRequest:
        query = {**request.query_params, **request.path_params}
        root, csrf = access.root_of(request), access.csrf_value(request)
        loop, name = asyncio.get_running_loop(), access.remembered_name(request)
        visit = PageRequest(self.context, root, query, csrf, loop, remembered_name=name)
        visit.read_only, visit.may_approve = self._read_only, not self._read_only
        if user := request.scope.get(ADMIN_USER):
            visit.read_only, visit.admin_url = visit.read_only or not user.may_act, user.admin_url
            visit.may_approve &= user.may_approve
        return visit

    async def _refusal(
        self, request: Request, visit: PageRequest, page: Page | None
    ) -> Response | None:
        """Check who sent the request, and what they may do. Return None if the page may run.

        Otherwise return the response to send instead: the sign-in page, an error, or a redirect
        that takes the token out of the URL. This also fills in `visit.user` and `visit.form`.
        """
        gate, is_post = self._access, request.method == "POST"
        if is_post and (refusal := await _read_form(request, visit)):
            return _respond(visit, refusal)
        token = _given_token(request, visit)
        # If a form is posted after its session has ended, the sign-in page posts its fields again.
        action = {name: text for name, text in visit.form.items() if name not in ("csrf", "token")}
        if token is None or not gate.is_token(token):
            visit.user = await gate.user(request, self.context.ledger)
        elif action:
            visit.user = ""
        else:
            return RedirectResponse(_without_token(request), 303)
        if visit.user is None:
            title, status = ("Sign in", 401) if gate.uses_token else ("No access", 403)
            values = {
                "uses_token": gate.uses_token,
                "was_wrong": gate.uses_token and token is not None,
                "here": _without_token(request),
                "unsent": action,
                "wordings": ACTION_WORDING,
            }
            return _respond(visit, PageContent("sign_in", title, values, status))
        if page is approvals.decide:
            message = "You do not have the permission to approve or deny effects here."
            return (
                None if visit.may_approve else _respond(visit, problem(403, "No access", message))
            )
        if is_post and visit.read_only:
            return _respond(visit, problem(403, "Read-only", "This dashboard changes nothing."))
        return None

    async def _sign_out(self, request: Request) -> Response:
        visit = self._visit(request)
        if refusal := await _read_form(request, visit):
            return _respond(visit, refusal)
        response: Response = RedirectResponse(visit.url("/"), 303)
        try:
            await self._access.revoke(request, self.context.ledger)
        except OutboxError as error:
            message = (
                "The database could not record it. Another worker, or this one after a restart, "
                "accepts a copy of the cookie until it expires or the token changes. "
                + safe_detail(str(error))
            )
            response = _respond(visit, problem(200, "Signed out", message))
        self._access.delete_cookies(request, response)
        return response


def _asset(name: str, media_type: str) -> Route:
    content = (Path(__file__).with_name("static") / name).read_bytes()
    return Route(f"/static/{name}", Response(content, media_type=media_type))


def _no_such_page(_: PageRequest) -> PageContent:
    return problem(404, "No such page", "Check the address, or start from the overview.")


def _given_token(request: Request, visit: PageRequest) -> str | None:
    return (visit.form if request.method == "POST" else visit.query).get("token")


def _without_token(request: Request) -> str:
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    path = "/" + quote(request.scope["path"].lstrip("/"))  # two slashes would name a host
    return f"{path}?{query}" if query else path


async def _read_form(request: Request, visit: PageRequest) -> PageContent | None:
    """Read the posted form into `visit`. Return an error page if it is unreadable or forged."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_FORM_BYTES:
                raise ValueError
        fields = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=20)
    except (ValueError, ClientDisconnect):
        limits = f"UTF-8, with up to 20 fields and {MAX_FORM_BYTES:,} bytes"
        return problem(400, "Unreadable form", f"A form is {limits}. Nothing changed.")
    form = dict(fields)
    if not access.is_from_our_page(request, form.get("csrf", "")):
        message = "The form did not come from this dashboard's page. Reload it, and try again."
        return problem(403, "Nothing changed", message)
    visit.form = form
    return None


async def _answer(visit: PageRequest, page: Page, slow: bool) -> Response:
    """Run a page function in a thread, and return its response.

    If `slow` is set and the function takes a while, the response streams its progress meanwhile.
    """
    work = visit.loop.run_in_executor(visit.context.threads, _run, page, visit)
    await asyncio.wait([work], timeout=PROGRESS_AFTER if slow else None)
    if work.done():
        return _respond(visit, work.result())
    unbuffered = {"x-accel-buffering": "no"}
    return StreamingResponse(_with_progress(visit, work), 200, unbuffered, "text/html")


async def _with_progress(
    visit: PageRequest, work: "asyncio.Future[PageContent | Redirect]"
) -> AsyncIterator[str]:
    """Yield a page's HTML in parts: a progress line each second, then the result of `work`.

    The style sheet hides the earlier lines. The work goes on even if the browser leaves.
    """
    yield rendering.top(visit, "Working")
    while not work.done():
        yield rendering.part(visit, PageContent("progress", ""))
        await asyncio.wait([work], timeout=1)
    view = work.result()
    assert isinstance(view, PageContent), "it is too late for a slow page to redirect"
    yield rendering.part(visit, view) + rendering.BOTTOM


def _run(page: Page, visit: PageRequest) -> PageContent | Redirect:
    try:
        return page(visit)
    except OutboxError as error:
        return _error_page(error)


def _error_page(error: OutboxError) -> PageContent:
    message = safe_detail(str(error))
    if isinstance(error, DatabaseUnavailable | SchemaError):
        return problem(503, "The ledger is out of reach", message)
    if isinstance(error, LookupError):
        return problem(404, "Not found", message)
    return problem(400, "That can't be done", message)


def _respond(visit: PageRequest, answer: PageContent | Redirect) -> Response:
    if isinstance(answer, Redirect):
        return RedirectResponse(answer.url, 303)
    page = rendering.top(visit, answer.title) + rendering.part(visit, answer) + rendering.BOTTOM
    return HTMLResponse(page, answer.status)
