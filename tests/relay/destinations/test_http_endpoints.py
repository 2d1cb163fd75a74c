"""Destinations with `endpoint`. Every URL here leads to the test's own loopback server."""

import asyncio
import hmac
import itertools
import socket
import threading
import tomllib
from base64 import b64decode, b64encode
from collections import Counter
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from outbox import DatabaseUnavailable, NotApplied, Rejected, SettingsError
from outbox.db.async_database import open_async
from outbox.model.states import Contract, Doubt, EffectStatus
from outbox.model.targets import TargetMatch
from outbox.operations import Action
from outbox.operations.explanations import explain
from outbox.recovery.targets import StoredTargets
from outbox.store.recovery import targets as statements
from relay import Endpoint
from relay.auditing.drill import Drill
from relay.destinations import build_destinations
from relay.destinations.http.transfer import NOT_PUBLIC
from relay.destinations.support import endpoints
from relay.reconciling import Reconciliation
from tests.relay.destinations.support import ONE_TRY, attempt_at
from tests.support import manual
from tests.support.provider import HANG_UP, Provider, Raw, Response
from tests.support.waiting import eventually, wait_until

on_both_databases = pytest.mark.parametrize("url", ["postgresql", "sqlite"], indirect=True)
LOOPBACK = {"allow_networks": ["127.0.0.1/32"]}


@pytest.fixture
def url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{tmp_path}/app.db"
    return request.getfixturevalue("postgres").create_database()


def secret_of(tenant):
    return "whsec_" + b64encode(f"the signing secret of the tenant {tenant}".encode()).decode()


def enqueue(app, *tenants):
    """One effect for each tenant, with the tenant's name as its key."""
    for tenant in tenants:
        app.enqueue("ship", tenant, tenant=tenant)


@asynccontextmanager
async def sender(app, **table):
    """Yield a function that sends one effect of a tenant, with no relay around it."""
    destination = build_destinations(app.settings(ship=table))["ship"]
    destination.targets = None  # not needed without `dedupes_for` or a lookup
    attempt = attempt_at(app, "a")

    async def send(tenant="acme"):
        attempt.effect = replace(attempt.effect, tenant=tenant)
        while (outcome := await destination.send(attempt)).ending == "given_back":
            pass
        return outcome

    try:
        yield send
    finally:
        await destination.close()


@pytest.mark.parametrize("is_async", [False, True])
async def test_each_tenant_gets_its_own_url_headers_and_signature(app, provider, is_async):
    calls = Counter()

    def endpoint(tenant):
        calls[tenant] += 1
        secrets = [secret_of(tenant), secret_of("before")]
        return Endpoint(f"{provider.origin}/{tenant}/{{id}} é#top", {"X-Of": tenant}, secrets)

    async def async_endpoint(tenant):
        return endpoint(tenant)

    for n in range(6):
        app.enqueue("ship", str(n), {"of": "ab"[n % 2]}, tenant="ab"[n % 2])
    app.enqueue("ship", "nobody's")
    function = async_endpoint if is_async else endpoint
    await app.drain(ship={"type": "standard-webhooks", "endpoint": function, **LOOPBACK})

    assert app.counts("ship") == {"succeeded": 6, "failed": 1}
    assert "Enqueue it with tenant=" in app.box.get("ship", "nobody's").error
    assert calls == {"a": 1, "b": 1}
    assert len(provider.ledger) == 6
    for request in provider.ledger:
        tenant, headers = request.json["of"], request.headers
        assert (request.path, headers["X-Of"]) == (f"/{tenant}/%7Bid%7D%20%C3%A9", tenant)
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + request.body
        keys = [b64decode(secret_of(name)[6:]) for name in (tenant, "before")]
        expected = [f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys]
        assert headers["webhook-signature"].split() == expected


async def test_the_guide(app, provider):
    subscriptions = {"acme": SimpleNamespace(url=provider.url, secret=secret_of("acme"))}
    with app.engine.begin() as tx:
        names = {"box": app.box, "tx": tx, "find_subscription": subscriptions.get}
        page = manual.run("endpoints", app.folder, **names)
    app.enqueue("hooks", "other", tenant="other")
    table = tomllib.loads(manual.code("endpoints", "toml"))["destinations"]["hooks"]
    await app.drain(hooks=table | {"endpoint": page.endpoint} | LOOPBACK)

    assert [request.json for request in provider.ledger] == [{"type": "invoice.paid"}]
    assert app.counts("hooks") == {"succeeded": 1, "failed": 1}


async def test_a_changed_endpoint_is_used_once_the_cache_expires(app, provider, monkeypatch):
    monkeypatch.setattr(endpoints, "KEEP_FOR", 0.01)
    paths = itertools.chain(["/old"], itertools.repeat("/new?a=1"))
    table = {"endpoint": lambda _: Endpoint(provider.origin + next(paths)), "key_param": "k"}
    async with sender(app, **table, **LOOPBACK) as send:
        await send()
        while provider.writes[-1].path.startswith("/old?k="):
            await send()
    assert provider.writes[-1].path == f"/new?a=1&k={app.box.get('ship', 'a').id}"


async def test_nothing_of_an_endpoint_is_stored_logged_or_traced(app, provider, caplog, spans):
    planted = ["plantedpath", "plantedquery", "plantedheader", "plantedlogin", secret_of("x")[6:]]
    url = f"http://me:plantedlogin@127.0.0.1:{provider.port}/plantedpath?a=plantedquery"

    def endpoint(tenant):
        if tenant == "raises":
            raise ValueError(url)
        headers = {"X-Shop": "plantedheader" + "\n" * (tenant == "bad header")}
        given = url.replace("http", "https") if tenant == "no tls" else url
        return Endpoint(given, headers, secret_of("x"))

    def echo(request):
        seen = [request.path, *request.headers.values(), secret_of("x"), url]
        return {"ok": Response(200, seen), "refuses": Response(400, seen)}[request.json["key"]]

    provider.script = echo
    tenants = "ok", "refuses", "raises", "bad header", "no tls"
    for tenant in tenants:
        parent = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01"}
        app.enqueue("ship", tenant, tenant=tenant, headers=parent)
    table = {"type": "standard-webhooks", "endpoint": endpoint, "dedupes_for": "1h"}
    await app.drain(ship=table | LOOPBACK | ONE_TRY)

    assert app.counts("ship") == {"succeeded": 1, "failed": 4}
    assert "ValueError at test_http_endpoints.py, line" in app.box.get("ship", "raises").error
    stored = b"".join(file.read_bytes() for file in app.folder.glob("app.db*")).decode("latin-1")
    traced = "".join(span.to_json() for span in spans())
    shown = repr(endpoint("ok"))
    assert all("HTTP 400" in text for text in (stored, caplog.text, traced))
    planted += ["127.0.0.1", b64encode(b"me:plantedlogin").decode()]
    assert [word for word in planted if word in stored + caplog.text + traced + shown] == []


async def test_a_function_that_hangs_or_raises_holds_up_no_other_tenant(app, provider):
    released, calls = threading.Event(), Counter()

    def endpoint(tenant):
        calls[tenant] += 1
        if tenant.startswith("slow"):
            released.wait()
        elif tenant == "broken" and not released.is_set():
            raise SystemExit
        elif tenant == "gone":
            raise Rejected("it has unsubscribed")
        return Endpoint(provider.url)

    enqueue(app, "slow1", "slow2", "broken", "gone", "healthy")
    table = {"endpoint": endpoint, "concurrency": 2, "timeout": "10m", **LOOPBACK}
    running = asyncio.create_task(app.relay(ship=table).run())
    try:
        await eventually(lambda: app.counts("ship").keys() >= {"succeeded", "failed"})
        await eventually(lambda: app.history("ship", "broken"))
        assert [request.json["key"] for request in provider.ledger] == ["healthy"]
        released.set()
        await eventually(lambda: app.counts("ship") == {"succeeded": 4, "failed": 1})
    finally:
        released.set()
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)

    assert (calls["slow1"], app.box.get("ship", "slow1").attempts) == (1, 1)
    assert set(app.history("ship", "broken")) == {"not_applied", "applied"}
    assert app.box.get("ship", "gone").error == "Rejected: it has unsubscribed"


async def test_a_server_that_hangs_holds_up_no_other_tenants_lookups(app, provider):
    def script(request):
        if request.method != "GET":
            provider.apply(request)
            return HANG_UP
        if request.path.startswith("/hangs"):
            provider.closed.wait()
        return None

    def hanging():
        return Counter(r.path.split("/")[1] for r in provider.requests if r.method == "GET")

    provider.script = script
    table = {"endpoint": lambda tenant: Endpoint(f"{provider.origin}/{tenant}"), **LOOPBACK}
    table |= {"lookup": {"url": "{endpoint}/{id}"}, "timeout": "1h"}
    for n in range(12):
        app.enqueue("ship", str(n), tenant=f"hangs{n % 6}")
    async with app.relay(ship=table):
        await eventually(lambda: len(hanging()) == 6 and app.counts("ship") == {"unknown": 12})
        enqueue(app, "fine")
        await eventually(lambda: app.state("ship", "fine") == "succeeded")
        assert hanging().total() - hanging()["fine"] == 6


async def test_a_function_that_never_returns_takes_only_a_few_threads(monkeypatch):
    monkeypatch.setattr(endpoints, "_KEEP_FAILURE_FOR", 0)
    released, calls = threading.Event(), []
    cache = endpoints.EndpointCache(lambda t: (calls.append(t), released.wait()), repr, 0.01)
    outcomes = [await cache.get("a", in_a_hurry=False)]
    while "still hang" not in outcomes[-1].detail:
        await asyncio.sleep(0)
        outcomes.append(await cache.get("a", in_a_hurry=False))
    await eventually(lambda: len(calls) == 4)
    released.set()
    cache.close()
    assert "no answer within the timeout" in outcomes[0].detail
    assert {(outcome.ending, outcome.sent) for outcome in outcomes} == {("not_applied", False)}


async def test_a_slow_answer_that_expired_unused_is_waited_for_next_time(monkeypatch):
    monkeypatch.setattr(endpoints, "KEEP_FOR", 0)
    monkeypatch.setattr(endpoints, "_PATIENCE", 0)

    async def endpoint(tenant):
        await asyncio.sleep(0.01)
        return Endpoint(tenant)

    cache = endpoints.EndpointCache(endpoint, lambda endpoint: endpoint.url, 60)
    assert await cache.get("a", in_a_hurry=True) is None
    await eventually(lambda: not cache._calls)
    assert await cache.get("a", in_a_hurry=True) == "a"


async def test_an_unusable_endpoint_sends_nothing_and_says_why(app, provider):
    host = provider.url.removeprefix("http://")
    urls = [f"{scheme}{host}" for scheme in ("", "ftp://", "gopher://", "file://", "http:///")]
    urls += [provider.url + "\r\nX: 1", "http://127.0.0.1:99999/", "http://[127.0.0.1/", None]
    urls.append(f"{provider.url}?{'a' * 4096}")
    cases = [(Endpoint(url), "Its URL must") for url in urls] + [
        (None, "It is a NoneType. Return a relay.Endpoint"),
        (Endpoint(provider.url, {"Host": "other"}), "Its headers"),
        (Endpoint(provider.url, "Authorization: x"), "Its headers"),
        (Endpoint(provider.url, secret=b"x"), "Its secret is neither"),
        (Endpoint(provider.url, secret=secret_of("a")), 'only type = "standard-webhooks" signs'),
        (asyncio.CancelledError(), "`endpoint` raised CancelledError"),
        (NotApplied("suspended", retry_after=60), "NotApplied: suspended"),
    ]

    async def endpoint(tenant):
        if isinstance(given := cases[int(tenant)][0], BaseException):
            raise given
        return given

    async with sender(app, endpoint=endpoint, **LOOPBACK) as send:
        for number, (_, words) in enumerate(cases):
            outcome = await send(str(number))
            assert (outcome.ending, outcome.sent) == ("not_applied", False)
            assert words in outcome.detail
    assert outcome.retry_after == 60
    unsigned = {"type": "standard-webhooks", "endpoint": lambda _: Endpoint(provider.url)}
    async with sender(app, **unsigned, **LOOPBACK) as send:
        assert "secret is not whsec_" in (await send()).detail
    assert provider.requests == []


class TestChangedUrl:
    @pytest.fixture
    def urls(self, provider):
        return {tenant: f"{provider.origin}/{tenant}" for tenant in ("moves", "stays")}

    @on_both_databases
    async def test_after_a_kill_only_an_unchanged_url_gets_a_resend(
        self, app, provider, urls, caplog
    ):
        def apply_and_hang(request):
            provider.apply(request)
            provider.closed.wait()
            return HANG_UP

        provider.script = apply_and_hang
        code = f"from relay import Endpoint\nfind = lambda t: Endpoint('{provider.origin}/' + t)"
        app.write("hooks.py", code)
        table = {"dedupes_for": "forever", **LOOPBACK}
        app.configure(lease="1s", ship=table | {"endpoint": "hooks:find"})
        enqueue(app, *urls)
        relay = app.spawn("relay")
        wait_until(lambda: len(provider.ledger) == 2, timeout=60)
        relay.kill()
        relay.wait()

        provider.script, urls["moves"] = None, provider.origin + "/elsewhere"
        table["endpoint"] = lambda tenant: Endpoint(urls[tenant], {"X-Token": "rotated"})
        wait_until(lambda: "running" not in app.counts("ship"))  # the lease has lapsed
        await app.drain(ship=table)

        assert Counter(request.path for request in provider.writes) == {"/moves": 1, "/stays": 2}
        assert app.counts("ship") == {"succeeded": 1, "unknown": 1}
        assert "the tenant's URL changed" in app.box.get("ship", "moves").error
        assert "because the tenant's URL changed" in explain(app.operations.story("ship", "moves"))
        assert app.operations.story("ship", "moves").history[-1].kind == "withheld"
        assert "ship moves: withheld (not resent, since" in caplog.text

        app.operations.act(Action.NOT_APPLIED, "ship", "moves", reason="asked", force=True)
        await app.drain(ship=table)
        assert provider.writes[-1].path == "/elsewhere"
        assert app.counts("ship") == {"succeeded": 2}
        assert app.operations.prune("0s").effects == 2
        assert app.sql("SELECT * FROM outbox.targets") == []

    async def test_nothing_is_sent_until_the_url_is_stored(self, app, provider, monkeypatch):
        def fail_once(digests):
            monkeypatch.setattr(statements, "store", store)
            raise DatabaseUnavailable("It is down.")

        stored, store = [], statements.store
        provider.script = lambda _: stored.extend(app.sql("SELECT attempt FROM outbox.targets"))
        enqueue(app, "acme")
        monkeypatch.setattr(statements, "store", fail_once)
        table = {"endpoint": lambda _: Endpoint(provider.url), "dedupes_for": "1h", **LOOPBACK}
        await app.drain(ship=table | ONE_TRY)
        assert (app.state("ship", "acme"), stored) == ("succeeded", [(1,)])

    async def test_it_is_not_looked_up_at_the_new_url(self, app, provider, urls):
        def lose_the_first_answers(request):
            if request.method == "GET":
                return Response(503)
            return HANG_UP

        provider.script = lose_the_first_answers
        lookup = {"url": "{endpoint}/{id}", "settle": "1ms", "trust_absent": True}
        table = {"lookup": lookup, **LOOPBACK}
        table["endpoint"] = lambda tenant: Endpoint(urls[tenant], {"X-Of": tenant})
        urls["applied"] = provider.origin + "/applied"
        enqueue(app, *urls)
        await app.drain(ship=table)
        assert app.counts("ship") == {"unknown": 3}

        provider.apply(next(r for r in provider.writes if r.path == "/applied"))
        provider.script, urls["moves"] = None, provider.origin + "/elsewhere"
        provider.requests.clear()
        reports = await Reconciliation(app.settings(ship=table), by="test").run()

        asked = {(r.path.split("/")[1], r.headers["X-Of"]) for r in provider.requests}
        assert asked == {("stays", "stays"), ("applied", "applied")}
        states = [app.state("ship", tenant) for tenant in urls]
        assert states == ["unknown", "pending", "succeeded"]
        assert "the tenant's URL changed" in reports["ship"].reasons[0][0]

    @on_both_databases
    async def test_which_attempt_may_replace_the_stored_target(self, app):
        app.enqueue("ship", "a")
        database = open_async(app.box.ledger.database)
        targets, new = StoredTargets(database), app.box.get("ship", "a")
        doubt = Doubt(None, 1.0, 2.0, Contract("", 1.0))

        def attempt(number, *doubts):
            return replace(new, status=EffectStatus(attempts=number, doubts=doubts))

        try:
            assert await targets.compare(attempt(1, doubt), "a") is TargetMatch.SAME  # none sent
            assert await targets.commit(attempt(1), "a")
            assert await targets.commit(attempt(3), "b")  # nothing was in doubt
            assert not await targets.commit(attempt(2), "a")  # its relay had been frozen
            assert not await targets.commit(attempt(3), "a")
            assert not await targets.commit(attempt(4, doubt), "a")
            assert await targets.commit(attempt(4, doubt), "b")
            assert await targets.compare(attempt(5, doubt), "a") is TargetMatch.CHANGED
            erased = attempt(5, replace(doubt, restore=1))
            assert await targets.compare(erased, "b") is TargetMatch.LOST
        finally:
            await database.close()


class TestGuard:
    async def test_no_spelling_of_loopback_is_connected_to(self, app):
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
            hosts = "127.0.0.1", "2130706433", "127.1", "[::ffff:127.0.0.1]"
            table = {"endpoint": lambda host: Endpoint(f"http://{host}:{port}/"), "timeout": "2s"}
            async with sender(app, **table) as send:
                for host in hosts:
                    outcome = await send(host)
                    assert (outcome.ending, outcome.sent) == ("not_applied", False)
                    assert NOT_PUBLIC in outcome.detail
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()

    async def test_a_name_is_judged_by_its_address(self, app, provider, monkeypatch):
        answer = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", provider.port))]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answer)
        table = {"endpoint": lambda _: Endpoint(f"http://hooks.test:{provider.port}/")}
        async with sender(app, **table, allow_networks=["127.0.0.2/32"]) as send:
            assert NOT_PUBLIC in (await send()).detail
        assert provider.requests == []
        async with sender(app, **table, **LOOPBACK) as send:
            assert (await send()).ending == "applied"

    async def test_another_destinations_open_connection_is_no_way_in(self, app, provider):
        async with (
            sender(app, url=provider.url) as send_own,
            sender(app, endpoint=lambda _: Endpoint(provider.url)) as send,
        ):
            assert (await send_own()).ending == "applied"
            outcome = await send()
        assert (NOT_PUBLIC in outcome.detail, outcome.sent) == (True, False)
        assert len(provider.requests) == 1

    async def test_a_lookup_is_guarded_too(self, app, provider):
        table = {"endpoint": lambda _: Endpoint(provider.url), "lookup": {"url": "/x/{id}"}}
        provider.script = lambda request: HANG_UP
        enqueue(app, "acme")
        await app.drain(ship=table | LOOPBACK)
        provider.requests.clear()
        reports = await Reconciliation(app.settings(ship=table), by="test").run()
        assert NOT_PUBLIC in reports["ship"].reasons[0][0]
        assert provider.requests == []

    async def test_redirects_and_the_environments_proxy_are_not_followed(
        self, app, provider, monkeypatch
    ):
        with Provider() as other:
            monkeypatch.setenv("http_proxy", other.origin)
            provider.script = lambda request: Response(307, headers={"Location": other.url})
            table = {"endpoint": lambda _: Endpoint(provider.url)}
            async with sender(app, **table, **LOOPBACK) as send:
                assert (await send()).detail == "HTTP 307"
            assert other.requests == []

            everything = ["0.0.0.0/0", "::/0"]
            async with sender(app, **table, proxy=other.origin, allow_networks=everything) as send:
                await send()
            assert [request.path for request in other.requests] == [provider.url]


@pytest.mark.parametrize(
    ("head", "endless", "ending"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n", b"word " * 1000, "applied"),
        (b"HTTP/1.1 500 Oops\r\n", b"X-More: " + b"a" * 1000 + b"\r\n", "unknown"),
        (b"", b"HTTP/1.1 100 Continue\r\nX: " + b"a" * 1000 + b"\r\n\r\n", "unknown"),
    ],
    ids=["body", "headers", "interim replies"],
)
async def test_an_endless_reply_is_cut_off(app, provider, head, endless, ending):
    provider.script = lambda request: Raw(itertools.chain([head], itertools.repeat(endless)))
    table = {"endpoint": lambda _: Endpoint(provider.url), "timeout": "1h", **LOOPBACK}
    async with sender(app, **table) as send:
        outcome = await send()
    assert outcome.ending == ending
    assert len(str(outcome)) < 2**16 + 1000


def test_settings_that_do_not_fit_an_endpoint_are_refused(app):
    own = "http://127.0.0.1:1/"
    oauth2 = {"token_url": own, "client_id": "shop", "client_secret": "secret"}
    for table, words in [
        ({"url": own}, "url can't be set with endpoint"),
        ({"headers": {"Authorization": "Bearer ours"}}, "Every customer would receive them"),
        ({"oauth2": oauth2}, "Every customer would receive your token"),
        ({"auth": lambda request: {}}, "Every customer would receive its credentials"),
        ({"type": "standard-webhooks", "secret": secret_of("all")}, "any customer could sign"),
        ({"batch": 10}, "a batch would mix them"),
        ({"revision": {}}, "need a fixed url"),
        ({"health_url": own}, "health_url can't be set"),
        ({"lookup": {"url": own + "{id}"}}, "a lookup asks the tenant"),
        ({"lookup": {"url": "/all"}}, "Put {id} in it"),
        ({"lookup": {"url": "/{id}", "headers": {"A": "b"}}}, "lookup.headers can't be set"),
        ({"lookup": {"url": "/{id}", "settle": "1m"}}, "proves nothing about another"),
        ({"proxy": own}, "Behind a proxy the relay can't check"),
        ({"endpoint": lambda: None}, "def endpoint(tenant)"),
        ({"endpoint": None}, "url is missing"),
        ({"endpoint": None, "url": own, **LOOPBACK}, "allow_networks has no use"),
    ]:
        with pytest.raises(SettingsError) as raised:
            build_destinations(app.settings(ship={"endpoint": Endpoint} | table))
        assert words in str(raised.value)


async def test_a_drill_goes_to_one_tenant(app, provider):
    table = {"endpoint": lambda tenant: Endpoint(f"{provider.origin}/{tenant}"), **LOOPBACK}
    built = build_destinations(app.settings(ship=table | {"dedupes_for": "1h"}))["ship"]
    options = {"wait": 0, "repeat_after": 0, "on_check": repr, "tenant": "sandbox"}
    await Drill("ship", built, b"{}", {}, **options).run()
    assert [request.path for request in provider.writes] == ["/sandbox"] * 4
