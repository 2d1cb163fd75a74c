"""A provider that echoes its secrets gets none of them into tables, logs or output."""

import json
import subprocess
from base64 import b64encode

import pytest

from idempotency import once
from relay import Destination, DestinationSettings, Lookup, LookupSettings
from relay.auditing import PartialListing, audit
from relay.destinations.http.settings import HttpSettings
from tests.relay.destinations.support import ONE_TRY
from tests.relay.observing.test_tracing import application
from tests.support.provider import Response
from tests.support.waiting import eventually

TOKEN, PASSWORD, HOOK = "sk+live/51HqTOKEN9zz", "pa55-WORD-77", "T0hookB0hookXXhookYYhook"


@pytest.mark.parametrize("is_literal", [False, True])
def test_echoed_secrets_are_masked_everywhere(app, provider, monkeypatch, is_literal):
    def echo(request):
        text = json.dumps({"path": request.path, "headers": dict(request.headers)})
        how = "plain" if request.method == "GET" else request.json["how"]
        if how == "escaped":
            text = text.replace("+", "\\u002B")
        elif how == "cut":
            text = " " * (1000 - len(TOKEN) + 2) + TOKEN
        if request.method == "GET":
            return Response(200 if request.key in ids else 404, text.encode())
        return Response(request.json["status"], text.encode())

    provider.script = echo
    monkeypatch.setenv("TOKEN", TOKEN)
    url = provider.origin.replace("//", f"//me:{PASSWORD}@") + f"/{HOOK}"
    monkeypatch.setenv("HOOK", url)
    url = url if is_literal else "${HOOK}"
    cases = [(how, status) for how in ("plain", "escaped", "cut") for status in (200, 400, 500)]
    ids = {str(app.enqueue("ship", c, {"how": c[0], "status": c[1]}).id) for c in cases}
    table = {"headers": {"X-Auth": "Token ${TOKEN}"}, "lookup": {"url": url + "/{id}"}}
    app.configure(ship={"url": url, "max_response_bytes": 1000, **table, **ONE_TRY})

    commands = [("relay", "--drain"), ("show", "ship", "plain:400"), ("list", "--json")]
    printed = "".join(done.stdout + done.stderr for done in (app.cli(*c) for c in commands))
    stored = b"".join(file.read_bytes() for file in app.folder.glob("app.db*")).decode("latin-1")

    assert provider.requests[0].headers["X-Auth"] == f"Token {TOKEN}"
    assert app.counts("ship") == {"succeeded": 6, "failed": 3}
    basic = b64encode(f"me:{PASSWORD}".encode()).decode()
    for text in (printed, stored):
        assert "Token ${TOKEN}" in text
        assert [secret for secret in ("51HqTOKEN", PASSWORD, basic, HOOK) if secret in text] == []


UUID = "0b7e6c1a-52f4-4c0e-9d55-1f3a8e7b6c21"


def table_using(provider, use, text):
    """`use` is a header's name, or what stands before the text in the URL."""
    if use.startswith("/"):
        return {"url": f"{provider.origin}{use}{text}", **ONE_TRY}
    return {"url": provider.url, "headers": {use: text}, **ONE_TRY}


async def echoed(app, provider, value, **table):
    """What is stored of a value that the provider sends back: in a result, and in an error."""
    provider.script = lambda request: Response(int(request.json["key"]), {"echo": value})
    app.enqueue("ship", "200")
    app.enqueue("ship", "400")
    await app.drain(ship=table)
    error = json.loads(app.box.get("ship", "400").error.removeprefix("HTTP 400"))
    return app.box.get("ship", "200").result["body"]["echo"], error["echo"]


@pytest.mark.parametrize("from_variable", [False, True])
@pytest.mark.parametrize(
    ("use", "value", "is_secret"),
    [
        ("X-Where", "eu-west-1", False),
        ("X-Shop", "Acme Shop", False),
        ("/?p=", "swordfish", False),
        ("From", "orders@example.com", False),
        ("Accept", "application/vnd.github+json", False),
        ("X-Owner", "123456789012", False),
        ("/", "fulfillment-requests-v2", False),
        ("/v1/", "createShipmentRequest", False),
        ("/?api-version=", "2024-06-20-preview", False),
        ("Authorization", "swordfish", True),
        ("X-Auth", "swordfish", True),
        ("/?apikey=", "swordfish", True),
        ("/?region=eu&access_token=", "swordfish", True),
        ("/?code=", "Zq81xvLw7Pk2==", True),
        ("/hooks/", UUID, True),
        ("/services/T01/B02/", "XqzTRwpLmNbVcKjHgFdSaPoI", True),
        ("/", "bot123456:ABC-DEF1234ghIkl-zyx57W2v1u123ew11", True),
        ("/bot123456:", "DEF1234ghIklzyx57W2v1u123ew11", True),
        ("X-Access-Id", UUID, True),
        ("X-Tenant", "eyJhbGciOiJIUzI1NiJ9.e30.c2ln", True),
    ],
)
async def test_whatever_could_sign_in_is_masked(
    app, provider, monkeypatch, use, value, is_secret, from_variable
):
    monkeypatch.setenv("A", value)
    table = table_using(provider, use, "${A}" if from_variable else value)
    masked = "${A}" if from_variable else "***"
    is_secret |= from_variable and ("?" in use or not use.startswith("/"))

    assert await echoed(app, provider, value, **table) == (
        masked if is_secret else value,
        masked if is_secret or from_variable else value,
    )


async def test_a_variables_name_makes_plain_words_a_secret(app, provider, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", "swordfish")
    table = table_using(provider, "/", "${SHOP_SECRET}")
    assert await echoed(app, provider, "swordfish", **table) == ("${SHOP_SECRET}",) * 2


async def test_a_url_loses_only_its_secret_parts(app, provider, monkeypatch):
    path = f"/fulfillment-requests-v2/{HOOK}"
    monkeypatch.setenv("TARGET", f"{provider.origin}{path}?region=eu-west-1&key=sword%2Bfish")
    echo = [path, "eu-west-1", "sword+fish"]
    kept = ["/fulfillment-requests-v2/***", "eu-west-1", "***"]
    assert await echoed(app, provider, echo, url="${TARGET}", **ONE_TRY) == (kept, kept)


async def test_a_secret_is_masked_only_by_its_own_destination(app, provider, monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    app.enqueue("other", "a")
    ship = table_using(provider, "Authorization", "Bearer ${TOKEN}")
    await app.drain(ship=ship, other={"call": lambda effect: TOKEN})
    calls = []
    fetch = once(app.box, "fetch", key="k")(lambda: calls.append(1) or {"echo": TOKEN})

    assert app.box.get("other", "a").result == TOKEN
    assert (fetch(), fetch(), calls) == ({"echo": TOKEN}, {"echo": TOKEN}, [1])


async def test_a_custom_type_is_masked_without_doing_anything(app):
    class LeakySettings(DestinationSettings, frozen=True, kw_only=True):
        api_key: str

    class Leaky(Destination):
        Settings, target = LeakySettings, "leaky"

        def __init__(self, settings, folder):
            super().__init__(settings, folder)
            self.lookup = Lookup(self.send, LookupSettings(), settings.timeout)

        async def send(self, _):
            raise OSError(f"refused {self.settings.api_key}")

    app.enqueue("ship", "a")
    async with app.relay(ship={"type": Leaky, "api_key": TOKEN}):
        await eventually(lambda: app.box.get("ship", "a").status.lookup_note)

    effect = app.box.get("ship", "a")
    assert effect.error == "OSError: refused ***"
    assert "refused ***" in effect.status.lookup_note


LEAKY = """
import logging
from relay import Destination, DestinationSettings

class LeakySettings(DestinationSettings, frozen=True, kw_only=True):
    api_key: str

class Leaky(Destination):
    Settings, target = LeakySettings, "leaky"

    async def send(self, _):
        try:
            raise OSError(f"refused {self.settings.api_key}")
        except OSError:
            logging.getLogger("sdk").exception("using %s", self.settings.api_key)
            raise
"""


@pytest.mark.parametrize("form", ["text", "json"])
def test_the_relays_log_masks_other_loggers_and_tracebacks(app, form):
    (app.folder / "leaky.py").write_text(LEAKY)
    app.configure(ship={"type": "leaky:Leaky", "api_key": TOKEN})
    app.enqueue("ship", "a")
    relay = app.spawn("relay", "--drain", "--log-format", form, stderr=subprocess.PIPE, text=True)
    _, log = relay.communicate(timeout=100)

    assert "using ***" in log
    assert "Traceback" in log
    assert TOKEN not in log


@pytest.mark.parametrize("error", [OSError, PartialListing])
@pytest.mark.parametrize("style", ["plain", "generator", "coroutine", "async_generator"])
def test_a_listings_error_is_masked(app, style, error):
    class ListingSettings(DestinationSettings, frozen=True, kw_only=True):
        api_key: str

    class Lister(Destination):
        Settings, target, send = ListingSettings, "lister", None

        def __init__(self, settings, folder):
            super().__init__(settings, folder)
            self.listing = getattr(self, style)

        def plain(self, since):
            raise error(f"refused {self.settings.api_key}")

        def generator(self, since):
            yield self.plain(since)

        async def coroutine(self, since):
            return self.generator(since)

        async def async_generator(self, since):
            yield self.plain(since)

    app.enqueue("ship", "a")
    report = audit("ship", settings=app.settings(ship={"type": Lister, "api_key": TOKEN}))
    assert str(report.partial).endswith("refused ***")


async def test_a_span_holds_no_secret_that_a_call_raised(app, spans):
    class Raising(Destination):
        Settings, target = HttpSettings, "raising"

        async def send(self, _):
            raise OSError(self.settings.url)

    with application.start_as_current_span("checkout"):
        app.enqueue("ship", "a")
    await app.drain(ship={"type": Raising, "url": f"http://127.0.0.1/{HOOK}"})

    [span] = spans()
    assert HOOK not in span.to_json()


async def test_a_span_gets_the_masked_error(app, provider, spans):
    provider.script = lambda request: Response(400, HOOK.encode())
    with application.start_as_current_span("checkout"):
        app.enqueue("ship", "a")
    await app.drain(ship={"url": f"{provider.origin}/{HOOK}"})

    assert [span.status.description for span in spans()] == ["HTTP 400 ***"]
