"""The presets, judged by what their providers hold afterwards."""

import asyncio
import json
import time
from base64 import b64encode
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from urllib.parse import parse_qsl, urlencode

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from stripe._encode import _api_encode

from outbox import SettingsError
from relay.destinations import build_destinations
from tests.relay.auditing.mocks import STRIPE_KEY, GitHubMock, StripeMock
from tests.relay.auditing.support import found, run
from tests.relay.destinations.support import outcomes
from tests.support.marks import only_sqlite
from tests.support.provider import HANG_UP, Response
from tests.support.waiting import eventually

pytestmark = only_sqlite
OLD, NEW, OTHER = ("whsec_" + b64encode(bytes([n]) * 32).decode() for n in (1, 2, 3))


@pytest.fixture
def stripe():
    with StripeMock() as mock:
        yield mock


@pytest.fixture
def github():
    with GitHubMock() as mock:
        yield mock


async def until_noted(app, ship, key, note):
    """Run a relay until its lookup has said this of the unknown effect."""

    def is_noted():
        effect = app.box.get("ship", key)
        return effect.state == "unknown" and note in effect.status.lookup_note

    async with app.relay(ship=ship):
        await eventually(is_noted)


async def until_succeeded(app, ship, key):
    async with app.relay(ship=ship):
        await eventually(lambda: app.state("ship", key) == "succeeded")


async def test_stripe_gets_a_marked_form_and_a_lost_answer_is_replayed(app, stripe):
    stripe.fate = "answer lost"
    payload = {"amount": 2**60, "confirm": True, "metadata": {"order": "a&b=é", "rate": 1.5}}
    id = str(app.enqueue("ship", "a", payload).id)
    await app.drain(ship=stripe.destination())
    assert [o["metadata"] for o in stripe.objects] == [
        payload["metadata"] | {"rate": "1.5", "onceward_id": id}
    ]
    assert (stripe.stored[id][0]["amount"], stripe.stored[id][0]["confirm"]) == (str(2**60), "true")
    assert (len(stripe.writes), app.box.get("ship", "a").result["body"]["id"]) == (2, "obj_0")
    assert app.box.get("ship", "a").result["body"]["client_secret"] == "***"


@pytest.mark.parametrize("path", ["/v1/payment_intents", "/v1/refunds"])
async def test_a_stored_500_is_never_resent_and_is_found_when_stripe_finishes(app, stripe, path):
    stripe.fate, ship = "500", stripe.destination(path)
    id = str(app.enqueue("ship", "a").id)
    await until_noted(app, ship, "a", "proves nothing")
    stripe.create(stripe.stored.pop(id)[0])
    for _ in range(150):
        stripe.create({})
    await until_succeeded(app, ship, "a")
    assert len(stripe.writes) == 1
    assert app.box.get("ship", "a").result["body"]["client_secret"] == "***"


async def test_no_kind_of_client_secret_is_stored(app, stripe):
    session = {"client_secret": "_POpxYpmkXdtttYtZQYhrsOJZ", "url": "/?s=pi_1_secret_Xyz123"}
    stripe.script = lambda request: Response(int(request.body[-3:]), session)
    for status in (200, 400):
        app.enqueue("ship", str(status), {"status": status})
    await app.drain(ship=stripe.destination("/v1/customer_sessions"))
    masked = {"client_secret": "***", "url": "/?s=pi_1_secret_***"}
    assert app.box.get("ship", "200").result["body"] == masked
    assert json.loads(app.box.get("ship", "400").error.removeprefix("HTTP 400")) == masked


async def test_stripe_gets_the_form_that_its_own_sdk_would_send(app, stripe):
    when = datetime(2030, 1, 2, 3, 4, 5, 678, timezone(timedelta(hours=2)))
    payload = {
        "description": None,
        "coupon": "",
        "trial_end": when,
        "cancel_at": when.replace(tzinfo=None),
        "billing_cycle_anchor": 1893456000,
        "application_fee_percent": 0.00001,
        "items": [{"price": "1e5", "quantity": None, "unit_amount_decimal": Decimal("1E+2")}],
        "phases": [{"start_date": when, "trial": False}],
        "footer": when.isoformat(),
        "metadata": {"gone": None, "paid_at": when.isoformat()},
    }
    app.enqueue("ship", "a", payload)
    await app.drain(ship=stripe.destination("/v1/subscriptions/sub_1"))

    assert stripe.requests[0].body.decode() == urlencode(list(_api_encode(payload)))


@pytest.mark.parametrize(
    ("answer", "field"),
    [
        ({"object": "webhook_endpoint"}, "secret"),
        ({"object": "terminal.configuration"}, "private_key_file_password"),
        ({"object": "apps.secret"}, "payload"),
    ],
)
async def test_stripes_other_secret_fields_are_not_stored(app, stripe, answer, field):
    stripe.script = lambda request: Response(200, answer | {field: "hush"})
    app.enqueue("ship", "a")
    await app.drain(ship=stripe.destination("/v1/webhook_endpoints"))
    assert app.box.get("ship", "a").result["body"] == answer | {field: "***"}


async def test_an_audit_finds_archived_prices(app, stripe):
    ship = stripe.destination("/v1/prices")
    app.enqueue_many("ship", 2)
    await app.drain(ship=ship)
    stripe.objects[0]["active"] = False
    report = await asyncio.to_thread(run, app, ship=ship)
    assert (report.findings, report.matched, report.complete) == ([], 2, True)


async def test_stripes_advice_to_retry_is_no_proof_and_a_decline_is_no_outage(app, stripe):
    answers = {
        "retry": Response(400, {}, {"Stripe-Should-Retry": "true"}),
        "declined": Response(402, {"error": {"type": "card_error"}}),
        "no object": Response(404, {"error": {"code": "resource_missing"}}),
        "no route": Response(404, {"error": {"type": "invalid_request_error"}}),
    }
    stripe.script = lambda request: answers[dict(parse_qsl(request.body.decode()))["key"]]
    got = await outcomes(app, answers, **stripe.destination())
    assert [(outcome.ending, outcome.no_route) for outcome in got.values()] == [
        ("unknown", False),
        ("rejected", False),
        ("rejected", False),
        ("rejected", True),
    ]


async def test_a_declined_payment_leaves_an_object_that_is_no_success(app, stripe):
    ship = stripe.destination()
    for key in ("declined", "500, declined", "paid"):
        stripe.fate = key
        app.enqueue("ship", key)
        await app.drain(ship=ship)
    await until_noted(app, ship, "500, declined", "does not show that it was applied")
    stripe.objects[-1]["status"] = "canceled"  # later, by a person
    report = await asyncio.to_thread(run, app, ship=ship, apply=True, overrule=True)
    assert (report.findings, report.matched, report.complete) == ([], 3, True)
    assert app.counts("ship") == {"failed": 1, "unknown": 1, "succeeded": 1}


async def test_a_key_that_stripe_knows_with_other_parameters_stays_unknown(app, stripe):
    id = str(app.enqueue("ship", "a").id)
    stripe.stored[id] = {"amount": "1"}, Response(200, {})
    await until_noted(app, stripe.destination(), "a", "")
    assert len(stripe.writes) == 1


async def test_an_action_on_a_stripe_object_leaves_its_metadata_alone(app, stripe):
    app.enqueue("ship", "a", {"amount_to_capture": 5}, params={"intent": "pi_1"})
    await app.drain(ship=stripe.destination("/v1/payment_intents/{intent}/capture", account="a_1"))
    [request] = stripe.requests
    assert (request.path, request.body) == (
        "/v1/payment_intents/pi_1/capture",
        b"amount_to_capture=5",
    )
    assert request.headers["Stripe-Account"] == "a_1"


def test_stripe_is_drilled_with_a_test_key_only(app, stripe):
    app.configure(ship=stripe.destination(api_key="sk_live_0123456789"))
    assert "live key" in app.cli("drill", "ship", "--yes", expect=1).stderr
    assert stripe.requests == []
    app.configure(ship=stripe.destination())
    assert STRIPE_KEY not in app.cli("drill", "ship", "--yes").stdout
    assert len(stripe.objects) == 2


async def test_an_issue_whose_answer_was_lost_is_found_closed_on_a_later_page(app, github):
    github.answers, github.later_pages_fail = [(True, HANG_UP)], True
    ship = github.destination(lookup={"settle": "0s"})
    id = app.enqueue("ship", "a", {"title": "Disk full", "body": "on db1", "state": "closed"}).id
    bury = github.open

    def open_and_bury(**fields):
        issue = bury(**fields)
        for _ in range(120):
            bury(pull_request={}, body=issue["body"])
        return issue

    github.open = open_and_bury
    await until_noted(app, ship, "a", "page 2, it answered HTTP 403")
    github.later_pages_fail = False
    await until_succeeded(app, ship, "a")
    assert app.box.get("ship", "a").result["body"]["number"] == 1
    assert github.issues[0]["body"] == f"<!-- onceward:{id} -->\n\non db1"
    assert len(github.writes) == 1


async def test_an_absent_issue_is_opened_again_only_if_settle_is_set(app, github):
    github.answers = [(False, Response(502))] * 2
    app.enqueue("ship", "by default", {"title": "1"})
    await until_noted(app, github.destination(), "by default", "proves nothing")
    app.enqueue("ship", "with settle", {"title": "2"})
    await until_succeeded(app, github.destination(lookup={"settle": "0s"}), "with settle")
    assert [issue["title"] for issue in github.issues] == ["2"]


async def test_a_copied_marker_is_not_taken_for_the_effect(app, github):
    ship = github.destination(author="Bot")
    github.answers = [(False, Response(502))]
    marker = f"<!-- onceward:{app.enqueue('ship', 'a', {'title': 'a'}).id} -->"
    github.open(body=marker, user={"login": "someone"})
    app.enqueue("ship", "b", {"title": "b", "body": marker})
    await until_noted(app, ship, "a", "#1 carries its id")
    await until_succeeded(app, ship, "b")
    github.open(body=github.issues[1]["body"])
    assert found(await asyncio.to_thread(run, app, ship=ship)) == [("applied_twice", "b")]


@pytest.mark.parametrize(("primary", "least"), [(True, 1500), (False, 50)])
async def test_github_throttles_with_403(app, github, primary, least):
    reset = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 1800}
    body = {"message": "You have exceeded a secondary rate limit."}
    github.answers = [(False, Response(403, body, reset if primary else {}))]
    app.enqueue("ship", "a", {"title": "a"})
    began = time.time()
    async with app.relay(ship=github.destination()):
        await eventually(lambda: app.history("ship", "a") == ["not_applied"])
    assert app.operations.story("ship", "a").due_at > began + least


async def test_github_also_throttles_with_422(app, github):
    for message in ("was submitted too quickly", "is too long"):
        body = {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}
        github.answers.append((False, Response(422, body)))
        app.enqueue("ship", message, {"title": "a"})
    began = time.time()
    async with app.relay(ship=github.destination()):
        await eventually(lambda: app.state("ship", "is too long") == "failed")
    assert app.history("ship", "was submitted too quickly") == ["not_applied"]
    assert app.operations.story("ship", "was submitted too quickly").due_at > began + 50


async def test_webhooks_pass_the_official_verifier_on_every_attempt(app, provider):
    provider.script = lambda r: (
        len(provider.requests) == 1 and Response(429, b"", {"Retry-After": 1})
    )
    payload = {"type": "order.paid", "data": {"name": "Zoë"}}
    id = app.enqueue("ship", "a", payload, headers={"Webhook-Signature": "x", "Webhook-Id": "x"}).id
    await app.drain(ship={"type": "standard-webhooks", "url": provider.url, "secret": [OLD, NEW]})
    for request in provider.requests:
        headers = dict(request.headers)
        assert headers["webhook-id"] == str(id)
        assert [Webhook(s).verify(request.body, headers) for s in (OLD, NEW)] == [payload] * 2
        with pytest.raises(WebhookVerificationError):
            Webhook(OTHER).verify(request.body, headers)
    assert len({request.headers["webhook-timestamp"] for request in provider.requests}) == 2


async def test_a_webhook_in_doubt_is_not_resent_by_default(app, provider):
    provider.script = lambda request: Response(504, NEW.encode())
    app.enqueue("ship", "a")
    await app.drain(ship={"type": "standard-webhooks", "url": provider.url, "secret": NEW})
    assert (app.state("ship", "a"), len(provider.requests)) == ("unknown", 1)
    assert app.box.get("ship", "a").error == "HTTP 504 ***"


def test_settings_that_the_provider_does_not_back_are_refused(app, stripe, github):
    webhook = {"type": "standard-webhooks", "url": stripe.url}
    for ship, complaint in [
        (stripe.destination(dedupes_for="forever"), "24 hours"),
        (stripe.destination("/v2/core/accounts"), "v1 API"),
        (stripe.destination("/v1/refunds", lookup="search"), "can't be looked up"),
        (github.destination(dedupes_for="1h"), "drops no repeats"),
        (github.destination(repository="acme/.."), "owner/name"),
        (webhook | {"secret": "my password"}, "base64"),
        (webhook | {"secret": []}, "base64"),
    ]:
        with pytest.raises(SettingsError, match=complaint):
            build_destinations(app.settings(ship=ship))
