"""Content is unreadable in the database and whole above it, also across a change of keys."""

import asyncio
from hashlib import sha256

import pytest
from flask import Flask

from idempotency import Job, ToolCall, once, tool
from idempotency.wsgi import IdempotencyMiddleware
from outbox import Intent, PayloadMismatch, Rejected
from outbox.model.filters import Filter
from outbox.operations import Action
from outbox.operations.encryption import encrypt
from tests.outbox.encryption.conftest import NEW, OLD
from tests.support import planted
from tests.support.waiting import eventually

PLACES = [
    "payload",
    "bytes",
    "header",
    "param",
    "result",
    "lone-result",
    "error",
    "reason",
    "confirmed",
    "evidence",
    "handler",
    "argument",
    "returned",
    "rejection",
    "step-argument",
    "step-result",
    "path",
    "reply",
    "tool-argument",
]
SECRET = {place: f"planted-{place}-x" for place in PLACES}
LIST = 160  # long enough to go through a pipeline


class Shop:
    """Uses every feature that stores content. Running it again must find all of that whole."""

    def __init__(self):
        self.calls = []

    def enqueue(self, app):
        intents = [Intent({"to": SECRET["payload"], "n": n}, str(n)) for n in range(LIST)]
        with app.engine.begin() as tx:
            app.box.enqueue_many(tx, "mail", intents)
        options = {"headers": {"X-Name": SECRET["header"]}, "params": {"to": SECRET["param"]}}
        app.enqueue("files", "bytes", b"\xff" + SECRET["bytes"].encode(), **options)
        app.enqueue("files", "empty", b"", ordering_key="in order", **options)
        for key in ("refused", "confirmed", "resolved"):
            app.enqueue("refuses", key)

    async def deliver(self, app):
        async def mail(effect):
            self.calls.append(effect.payload)
            return SECRET["result"]

        async def files(effect):
            self.calls.append((effect.payload, effect.headers, effect.params))
            return SECRET["lone-result"]

        async def refuses(effect):
            raise Rejected(f"No such address: {SECRET['error']}")

        def on_succeeded(tx, effect):
            raise ValueError(f"{SECRET['handler']} {effect.result}")

        handled = {
            "call": files,
            "on_succeeded": on_succeeded,
            "retry": {"first_delay": "1h", "max_delay": "1h"},
        }
        async with app.relay(mail={"call": mail}, files=handled, refuses={"call": refuses}):
            await eventually(
                lambda: (
                    (app.counts("mail"), app.counts("refuses"))
                    == ({"succeeded": LIST}, {"failed": 3})
                    and len(app.sql("SELECT 1 FROM outbox.handler_runs WHERE error <> ''")) == 2
                )
            )
        self.confirm(app, "refuses", "confirmed", SECRET["confirmed"])
        app.operations.act(Action.CANCEL, "refuses", "resolved", reason=SECRET["reason"])
        self.confirm(app, "unserved", app.enqueue("unserved", "k") and "k", SECRET["evidence"])

    def confirm(self, app, destination, key, result):
        id = app.box.ledger.effect_id(destination, key)
        with app.engine.begin() as tx:
            assert app.box.confirm(tx, id, result=result)

    def call(self, app):
        def noted(result):
            self.calls.append(result)
            return result

        @once(app.box, "charge", key=lambda key, card: key)
        def charge(key: str, card: str) -> str:
            if key == "bad":
                raise Rejected(noted(SECRET["rejection"]))
            return noted(SECRET["returned"])

        assert charge("good", SECRET["argument"]) == SECRET["returned"]
        with pytest.raises(PayloadMismatch):
            charge("good", "another card")
        with pytest.raises(Rejected, match=SECRET["rejection"]):
            charge("bad", SECRET["argument"])

        with Job(app.box, "report", key="7") as job:
            step = lambda text: noted(SECRET["step-result"])  # noqa: E731
            assert job.step("read", step, SECRET["step-argument"]) == SECRET["step-result"]

        site = Flask("shop")
        site.post("/<name>", endpoint="order")(lambda name: noted(SECRET["reply"]))
        site.wsgi_app = IdempotencyMiddleware(site.wsgi_app, app.box, caller=lambda _: "ann")
        reply = site.test_client().post(
            f"/{SECRET['path']}", data=b"1234", headers={"Idempotency-Key": "k"}
        )
        assert reply.text == SECRET["reply"]

        def times_out(to):
            raise TimeoutError(noted("the tool ran"))

        self.turn = getattr(self, "turn", 0) + 1  # the model asks again in each run
        send = tool(app.box, "send")(times_out)
        assert send(ToolCall("chat", self.turn), SECRET["tool-argument"]).status == "unknown"

    async def run(self, app):
        self.enqueue(app)
        await self.deliver(app)
        await asyncio.to_thread(self.call, app)
        sent = [call for call in self.calls if isinstance(call, dict)]
        assert sorted(sent, key=lambda payload: payload["n"]) == [
            {"to": SECRET["payload"], "n": n} for n in range(LIST)
        ]
        options = {"X-Name": SECRET["header"]}, {"to": SECRET["param"]}
        files = sorted((call for call in self.calls if isinstance(call, tuple)), key=lambda c: c[0])
        assert files == [(b"", *options), (b"\xff" + SECRET["bytes"].encode(), *options)]

    def check(self, app):
        """Repeat everything, which must run nothing, and read everything back."""
        before = len(self.calls)
        self.enqueue(app)
        self.call(app)
        assert len(self.calls) == before
        with pytest.raises(PayloadMismatch):
            app.enqueue("mail", "3", {"to": "someone else"})
        assert app.box.get("mail", "3").result == SECRET["result"]
        assert app.box.get("files", "bytes").payload == b"\xff" + SECRET["bytes"].encode()
        assert app.box.get("refuses", "confirmed").result == SECRET["confirmed"]
        assert app.box.get("unserved", "k").result == SECRET["evidence"]
        story = app.operations.story
        [run] = story("files", "bytes").handlers
        assert run.error == f"ValueError: {SECRET['handler']} {SECRET['lone-result']}"
        rejected, cancelled = story("refuses", "resolved").history
        assert SECRET["error"] in rejected.detail and cancelled.detail == SECRET["reason"]

        [incident] = app.operations.incidents(Filter("refuses"))
        assert incident.cause == "Rejected: No such address"
        for which in (
            Filter(state="failed", error=SECRET["error"].upper()),
            Filter(state="failed", error="such address", key_prefix="ref"),
            Filter(cause=incident.cause),
        ):
            [found] = app.operations.each(which)
            assert (found.key, SECRET["error"] in found.error) == ("refused", True)
        assert not list(app.operations.each(Filter(error="a:")))


def digests(app):
    """Return the stored values against which a guess at content could be tested."""
    marks = app.sql("SELECT fingerprint FROM outbox.effects WHERE key IN ('3', 'good')")
    intents = app.sql("SELECT CAST(intent AS text) FROM outbox.tool_calls WHERE intent IS NOT NULL")
    assert (len(marks), len(intents)) == (2, 1)
    return {bytes(mark)[-32:] for (mark,) in marks} | {intent for (intent,) in intents}


async def test_an_encrypted_ledger_holds_no_planted_text_and_rotates(with_keys):
    shop, old = Shop(), with_keys(OLD)
    old.box.migrate()
    await shop.run(old)
    planted.assert_absent(old, *SECRET.values(), sha256(b"1234").hexdigest(), OLD)
    assert encrypt(old.box.ledger).rewritten == 0

    both = with_keys(NEW, OLD)
    assert "may be under" not in str(old.operations.doctor())
    await asyncio.to_thread(shop.check, both)
    done = encrypt(both.box.ledger)
    assert done.is_complete and done.rewritten > LIST
    await asyncio.to_thread(shop.check, with_keys(NEW))
    planted.assert_absent(old, *SECRET.values())


async def test_a_plain_ledger_keeps_working_with_keys_and_is_then_sealed(owner, with_keys):
    shop = Shop()
    await shop.run(owner)
    planted.assert_present(owner, *SECRET.values())
    guessable = digests(owner)

    keyed = with_keys(NEW)
    assert encrypt(keyed.box.ledger).is_complete
    planted.assert_absent(owner, *SECRET.values())
    assert not digests(owner) & guessable
    await asyncio.to_thread(shop.check, keyed)
