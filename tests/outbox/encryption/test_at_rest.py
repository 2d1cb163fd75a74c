"""Content is unreadable in the database and whole above it, also across a change of keys."""

import asyncio
from hashlib import sha256
from uuid import UUID

import pytest
from flask import Flask

from idempotency import Job, ToolCall, once, tool
from idempotency.agents.adapter import Adapter
from idempotency.agents.transcripts import Transcript
from idempotency.wsgi import IdempotencyMiddleware
from outbox import Intent, PayloadMismatch, Rejected
from outbox.model.filters import Filter
from outbox.operations import Action
from outbox.operations.encryption import encrypt
from outbox.store.encryption.columns import CONTENT
from tests.outbox.encryption.conftest import NEW, OLD
from tests.support import planted
from tests.support.intents import encode_intent
from tests.support.marks import only_sqlite
from tests.support.waiting import eventually

PLACES = (
    *("payload", "bytes", "header", "param", "result", "lone-result", "error", "reason"),
    *("confirmed", "evidence", "handler", "argument", "returned", "rejection", "step-argument"),
    *("step-result", "signal", "path", "reply", "tool-argument", "approval"),
)
SECRET = {place: f"planted-{place}-x" for place in PLACES}
LIST = 160  # long enough to go through a pipeline


class OneMessage(Adapter):
    """`once_tool` for a framework whose model answers one message with one call."""

    context_type, context_goes_first = object, False

    def is_context(self, name, annotation):
        return False

    def conversation(self, context):
        return "chat"

    def identify(self, context):
        transcript = Transcript()
        transcript.add_request("My PIN is 1234.")
        transcript.add_response([("call_0", "{}")])
        return transcript, "call_0"

    def reply(self, context, result):
        return result.message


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
        app.enqueue("pay", "large", SECRET["approval"], approval=True)
        with app.engine.begin() as tx:
            app.box.signal(tx, "report", "7", "reply", SECRET["signal"], key="first")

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
            assert job.wait_for("reply", timeout="1h") == SECRET["signal"]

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
        ticket = OneMessage(app.box, "ticket")(lambda title: noted("a ticket"))
        assert ticket(SECRET["tool-argument"], onceward_context=None) == "a ticket"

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
        [awaited] = app.operations.approvals.waiting()
        assert awaited.effect.payload == SECRET["approval"]
        plain = encode_intent("test", "pay", Intent(SECRET["approval"], "large")).fingerprint
        assert plain.hex().startswith(awaited.fingerprint)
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
    [of_agent] = app.sql("SELECT occurrence, request, arguments FROM outbox.agent_calls")
    assert (len(marks), len(intents)) == (2, 1)
    return {bytes(mark)[-32:] for (mark,) in marks} | {*intents[0], *of_agent}


async def test_an_encrypted_ledger_holds_no_planted_text_and_rotates(with_keys):
    shop, old = Shop(), with_keys(OLD)
    old.box.migrate()
    await shop.run(old)
    planted.assert_absent(old, *SECRET.values(), sha256(b"1234").hexdigest(), OLD)
    assert encrypt(old.box.ledger).rewritten == 0
    [(reference,)] = old.sql("SELECT reference FROM outbox.agent_calls")
    assert UUID(reference).version == 4  # keyed, since it becomes part of a readable key

    both = with_keys(NEW, OLD)
    assert "may be under" not in str(old.operations.doctor())
    await asyncio.to_thread(shop.check, both)
    done = encrypt(both.box.ledger)
    assert done.is_complete and done.rewritten > LIST
    new = with_keys(NEW)
    await asyncio.to_thread(shop.check, new)
    planted.assert_absent(old, *SECRET.values())

    new.operations.erase(Filter("mail", key="3"), reason="She asked.")
    assert encrypt(new.box.ledger).is_complete
    assert not new.enqueue("mail", "3", {"to": SECRET["payload"], "n": 3}).created
    assert [new.box.get("mail", key).result for key in "34"] == [None, SECRET["result"]]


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


# Text and bytes that are stored as they are. docs/guides/encryption.md must say so of each kind.
READABLE_ANYWHERE = {
    *("id", "job", "effect", "scope", "key", "ordering_key", "tenant", "subject", "namespace"),
    *("destination", "name", "state", "kind", "holder", "actor", "reason"),
}
READABLE = """agent_calls.call_id agent_calls.reference agent_calls.told
    bookmarks.ends bookmarks.log
    bookmarks.log_id claims.ordering_keys claims.seqs claims.terms clock_steps.resume_after
    cursor_changes.change cursor_runs.ending cursor_steps.position cursors.part
    cursors.position_schema cursors.source encryption_keys.missed_by erasures.filters
    events.state_after events.state_before handler_runs.skipped inbox.consumer inbox.message
    installation.site intake_floors.writers job_files.location job_waits.signal marks.moved_to
    marks.witness places.mismatch receipts.action receipts.skipped relays.destinations
    restores.closed_because restores.closed_by restores.detached_from revisions.revision
    sign_outs.session successes.members successes.outcomes targets.digest waits.awaited_state"""


@only_sqlite
def test_every_column_is_either_sealed_or_known_to_be_readable(app):
    columns = app.sql("""SELECT substr(t.name, 8), c.name FROM sqlite_master t,
        pragma_table_info(t.name) c WHERE t.type = 'table' AND lower(c.type) IN ('text', 'blob')""")
    stored = {f"{table}.{name}" for table, name in columns if name not in READABLE_ANYWHERE}
    sealed = {f"{c.table}.{each.split()[0]}" for c in CONTENT for each in c.columns.split(",")}
    # A job's files have a key of their own, which is in a sealed result.
    assert stored - sealed - {"job_files.data"} == set(READABLE.split())
