"""A dashboard on a loopback port, and a client that keeps cookies and sends forms."""

import asyncio
import html
import re
import threading
from contextlib import contextmanager
from http.cookiejar import CookieJar
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from outbox import NotApplied, Rejected
from relay.dashboard.server import http_server
from relay.listening import Address

TOKEN = "a-token-for-the-tests"


@contextmanager
def serving(asgi):
    listener, address = Address.parse(0).listen()
    server = http_server(asgi)
    thread = threading.Thread(target=lambda: asyncio.run(server.serve([listener])))
    thread.start()
    try:
        yield f"http://{address}"
    finally:
        server.should_exit = True
        thread.join()


async def as_its_payload_says(effect):
    errors = {"later": NotApplied, "never": Rejected, "maybe": OSError}
    if error := errors.get(effect.payload.get("ends")):
        raise error(effect.payload.get("error", "no"))


SHIP = {"call": as_its_payload_says, "breaker_after": 1000}


async def leave(app, **endings):
    """Effects of `ship` whose one attempt ended so, given as ending=[keys]."""
    for ending, keys in endings.items():
        for key in keys:
            app.enqueue("ship", key, {"ends": ending})
    await app.drain(ship=SHIP)


async def click(page, role, name):
    await page.get_by_role(role, name=name, exact=True).first.click()


def keys_on(page):
    return re.findall(r'href="/effects/[-\w]+">([^<]*)<', page.source)


class Answer(NamedTuple):
    status: int
    url: str
    headers: object
    source: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.source)).split())

    def attribute(self, pattern):
        return html.unescape(re.search(pattern, self.source)[1])


class Client:
    def __init__(self, origin, **headers):
        self.origin, self.headers, self.cookies = origin, headers, CookieJar()
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self.cookies))

    def get(self, path, headers=None, data=None):
        request = Request(urljoin(self.origin, path), data, self.headers | (headers or {}))
        try:
            answer = self._opener.open(request, timeout=60)
        except HTTPError as error:
            answer = error
        with answer:
            return Answer(answer.status, answer.url, answer.headers, answer.read().decode())

    def sign_in_at(self, path):
        return self.post(path, token=TOKEN, by=None)

    def post(self, path, headers=None, **fields):
        csrf = next((cookie.value for cookie in self.cookies if cookie.name == "outbox_csrf"), "")
        fields = {"csrf": csrf, "by": "tester"} | fields
        given = {name: value for name, value in fields.items() if value is not None}
        return self.get(path, headers, urlencode(given).encode())

    def confirm(self, page, **fields):
        """Send the form of a page that has counted effects."""
        target = page.attribute(r'action="([^"]*/bulk[^"]*)"')
        digest = page.attribute(r'name="digest" value="(\w+)"')
        return self.post(target, digest=digest, **fields)
