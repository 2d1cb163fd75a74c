"""What happens when a process has no keys or the wrong ones, or when the stored bytes are odd."""

from base64 import urlsafe_b64encode

import pytest
from celery import Celery
from celery.canvas import Signature
from celery.exceptions import Ignore
from flask import Flask
from sqlalchemy.exc import DBAPIError

from idempotency import Job, ToolCall, once, tool
from idempotency.celery import OnceTask
from idempotency.http.atomic import AtomicRequest, RequestRefused
from idempotency.http.protocol import KeyedRequest, KeyProtocol
from idempotency.jobs import stopping
from idempotency.wsgi import IdempotencyMiddleware
from outbox import DatabaseUnavailable, EncryptionError, Found, Outbox, Settings, SettingsError
from outbox.model.filters import Filter
from outbox.operations import Action
from outbox.operations.encryption import encrypt
from outbox.store.encryption import resealing
from tests.outbox.encryption.conftest import NEW, OLD
from tests.support.command import in_process
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually


def receiver():
    sent = []

    async def send(effect):
        sent.append(effect.payload)

    return sent, {"call": send}


def encryption_checks(app):
    checks = [check for check in app.operations.doctor() if check.name == "encryption"]
    return " ".join(f"{check.level}: {check.message}" for check in checks)


async def test_effects_wait_unharmed_for_their_key_while_others_flow(with_keys, caplog):
    old, new = with_keys(OLD), with_keys(NEW, OLD)
    tenant = "acme" if old.on_postgresql else None  # a tenant's effects are claimed another way
    old.box.migrate()
    old.enqueue("mail", "a1", "a1", ordering_key="a", tenant=tenant)
    new.enqueue("mail", "a2", "a2", ordering_key="a", tenant=tenant)
    old.enqueue("mail", "a3", "a3", ordering_key="a", tenant=tenant)
    old.enqueue("mail", "b1", "b1", ordering_key="b")
    new.enqueue("mail", "locked", "locked")
    old.enqueue("mail", "free", "free", tenant="acme")
    sent, mail = receiver()
    async with old.relay(mail=mail):
        await eventually(lambda: old.counts("mail") == {"succeeded": 3, "pending": 3})
    assert sorted(sent) == ["a1", "b1", "free"]
    assert f"encrypted with the key {new.key_id}" in caplog.text and NEW not in caplog.text
    both = with_keys(OLD, NEW)
    for key in ("a2", "a3", "locked"):
        effect = both.box.get("mail", key)
        assert (effect.state, effect.attempts, effect.in_doubt) == ("pending", 0, False)
    assert f"problem: The ledger needs the key {new.key_id}" in encryption_checks(old)
    assert f"could not decrypt effects under the key {new.key_id}" in encryption_checks(both)
    for read in (lambda: old.box.get("mail", "a2"), lambda: old.enqueue("mail", "locked", "x")):
        with pytest.raises(EncryptionError, match=new.key_id):
            read()
    assert encrypt(old.box.ledger).unreadable == {new.key_id: 2}

    async with both.relay(mail=mail):
        await eventually(lambda: both.counts("mail") == {"succeeded": 6})
    assert [key for key in sent if key[0] == "a"] == ["a1", "a2", "a3"] and len(sent) == 6
    assert "problem" not in encryption_checks(both)


async def test_a_process_without_keys_neither_writes_plain_text_nor_sends_ciphertext(
    owner, with_keys
):
    sent, mail = receiver()
    owner.enqueue("mail", "plain", "plain")
    keyed = with_keys(NEW)
    assert encryption_checks(owner) == "ok: Off."
    async with owner.relay(mail=mail):  # started before encryption was switched on
        await eventually(lambda: sent)
        keyed.box.migrate()
        secret = keyed.enqueue("mail", "secret", "secret")
        await eventually(lambda: "could not decrypt" in encryption_checks(keyed))
        owner.enqueue("mail", "during the deploy", "still accepted")
        await eventually(lambda: len(sent) == 2)
    assert sent == ["plain", "still accepted"]
    assert "still accepts it" in encryption_checks(keyed)

    assert encrypt(keyed.box.ledger).is_complete
    with pytest.raises(DBAPIError, match="takes no plain text"):
        owner.enqueue("mail", "late")
    with pytest.raises(DBAPIError, match="takes no plain text"), owner.engine.begin() as tx:
        owner.box.confirm(tx, secret.id, result="plain")
    with pytest.raises(DatabaseUnavailable, match="takes no plain text"):
        once(owner.box, "charge", key=lambda: "k")(lambda: pytest.fail("It ran."))()

    restarted = with_keys()
    with pytest.raises(EncryptionError, match=keyed.key_id):
        restarted.enqueue("mail", "later")
    with pytest.raises(EncryptionError, match=keyed.key_id):
        await restarted.drain(mail=mail)
    site = Flask("shop")
    site.wsgi_app = IdempotencyMiddleware(site.wsgi_app, restarted.box, caller=lambda _: "ann")
    assert site.test_client().post("/", headers={"Idempotency-Key": "k"}).status_code == 503
    assert restarted.counts("mail") == {"succeeded": 2, "pending": 1}


async def test_a_stray_key_writes_nothing_until_the_right_one_is_declared_lost(
    with_keys, monkeypatch, capsys
):
    right, (sent, mail) = with_keys(OLD), receiver()
    right.box.migrate()
    first = right.enqueue("mail", "first")
    stray = with_keys(NEW)
    charge = once(stray.box, "charge", key=lambda: "k")(lambda: sent.append("charged"))
    search = tool(stray.box, "search")(lambda: "found")
    with stray.engine.begin() as tx:
        for write in (
            lambda: stray.box.enqueue(tx, "mail", "second", key="second"),
            lambda: stray.box.confirm(tx, first.id, result="sent"),
        ):
            with pytest.raises(EncryptionError, match=f"{right.key_id}.*only {stray.key_id}"):
                write()
        protocol = KeyProtocol(stray.box, str, {}, "idempotent")
        with pytest.raises(RequestRefused) as refused:  # before the view has run
            AtomicRequest(protocol, KeyedRequest("ann", "k", "POST", "/", b"", "", b""), tx)
        assert refused.value.reply.status == 503
    for write in (stray.box.migrate, charge, lambda: search(ToolCall("chat", 1))):
        with pytest.raises(EncryptionError, match=right.key_id):
            write()
    with pytest.raises(EncryptionError, match=right.key_id):
        await stray.drain(mail=mail)
    assert (sent, stray.counts("mail")) == ([], {"pending": 1})
    assert encryption_checks(right).startswith("ok: ")

    stray.configure()
    outbox = in_process(stray, monkeypatch, capsys)
    assert f"--lost-key {right.key_id}" in outbox("encrypt", expect=1).err
    assert "is not lost" in outbox(f"encrypt --lost-key {stray.key_id}", expect=1).err
    assert "stay unreadable: 1." in outbox(f"encrypt --lost-key {right.key_id}").out
    restarted = with_keys(NEW)
    assert encryption_checks(restarted).startswith("ok: ")
    assert tool(restarted.box, "search")(lambda: "found")(ToolCall("chat", 1)).value == "found"
    assert with_keys(NEW, OLD).box.get("mail", "first").payload == {"key": "first"}
    unreadable = restarted.operations.select(Action.CANCEL, Filter("mail"))
    restarted.operations.apply(unreadable, reason="Its key is lost.")
    restarted.enqueue("mail", "second", "second")
    await restarted.drain(mail=mail)
    assert sent == ["second"]


@only_sqlite
async def test_a_relayed_job_waits_for_the_key_of_a_step_or_a_signal(with_keys, monkeypatch):
    monkeypatch.setattr(stopping, "_WAIT_FOR_KEY", 0.05)
    old, new, runs = with_keys(OLD), with_keys(NEW, OLD), []
    old.box.migrate()

    def jobs(app):
        def run(effect):
            runs.append(effect.key)
            with Job(app.box, "report", key=effect.key) as job:
                try:
                    return job.step("draft", lambda: "new") + job.wait_for("reply", timeout="1h")
                except Exception:
                    return "took another path"

        return {"call": run, "dedupes_for": "forever", "retry": {"max_attempts": 1}}

    Job(new.box, "report", key="step").step("draft", lambda: "saved")
    for app, key in ((old, "step"), (new, "signal")):
        old.enqueue("jobs", key)
        with app.engine.begin() as tx:
            app.box.signal(tx, "report", key, "reply", " and signed")
    async with old.relay(jobs=jobs(old)):
        await eventually(lambda: min(map(runs.count, ("step", "signal"))) >= 3)
    waiting = [old.box.get("jobs", key) for key in ("step", "signal")]
    assert {(job.state, job.attempts, job.in_doubt) for job in waiting} == {("pending", 0, False)}
    async with new.relay(jobs=jobs(new)):
        await eventually(lambda: new.counts("jobs") == {"succeeded": 2})
    results = [new.box.get("jobs", key).result for key in ("step", "signal")]
    assert results == ["saved and signed", "new and signed"]


@only_sqlite
def test_a_celery_task_is_published_again_while_its_key_is_missing(with_keys, monkeypatch, caplog):
    right, published = with_keys(OLD), []
    right.box.migrate()
    monkeypatch.setattr(Signature, "apply_async", lambda self: published.append(self.id))
    options = {"base": OnceTask, "box": with_keys(NEW).box, "name": "ship", "shared": False}

    @Celery(set_as_current=False).task(**options)
    def task():
        pytest.fail("It ran.")

    task.push_request(id="a", args=(), kwargs={}, called_directly=False)  # as a worker does
    with pytest.raises(Ignore):
        task()
    assert published == ["a"] and right.key_id in caplog.text


@only_postgresql
def test_the_sql_function_refuses_to_store_plain_text(with_keys):
    keyed = with_keys(NEW)
    keyed.box.migrate()
    with pytest.raises(DBAPIError, match="enqueue from Python"):
        keyed.sql("SELECT outbox.enqueue('mail', '1', 'k')")


@only_sqlite
async def test_ciphertext_is_bound_to_its_effect_and_a_copy_of_it_is_only_bytes(owner, with_keys):
    keyed = with_keys(NEW)
    for key in ("first", "second"):
        keyed.enqueue("mail", key, key)
    [(stolen,)] = owner.sql("SELECT payload FROM outbox.effects WHERE key = 'first'")
    owner.enqueue("mail", "plain copy", stolen)
    keyed.enqueue("mail", "sealed copy", stolen)
    keyed.enqueue("mail", "another sealed copy", stolen)
    owner.sql("UPDATE outbox.effects SET payload = :stolen WHERE key = 'second'", stolen=stolen)
    sent, mail = receiver()
    async with keyed.relay(mail=mail):
        await eventually(lambda: keyed.counts("mail") == {"succeeded": 4, "pending": 1})
    assert sorted(sent, key=len) == ["first", stolen, stolen, stolen]
    with pytest.raises(EncryptionError, match="copied from another row"):
        keyed.box.get("mail", "second")
    damaged = keyed.operations.select(Action.CANCEL, Filter(key="second"))
    keyed.operations.apply(damaged, reason="It can't be decrypted.")
    assert keyed.counts("mail") == {"succeeded": 4, "cancelled": 1}


@only_sqlite
async def test_lookups_handlers_and_errors_wait_for_the_key_too(with_keys):
    old, new, seen = with_keys(OLD), with_keys(NEW, OLD), []
    old.box.migrate()

    async def times_out(effect):
        raise TimeoutError("in private")

    async def look_up(effect):
        seen.append(f"looked up {effect.key}")
        return Found()

    for app, key in ((new, "locked"), (old, "free")):
        app.enqueue("pay", key)
        await app.drain(pay={"call": times_out})
    with pytest.raises(EncryptionError, match=new.key_id):
        list(old.operations.each(Filter(error="private")))
    assert new.key_id in next(old.operations.each(Filter(key="locked"))).error

    handler = lambda tx, effect: seen.append(f"handled {effect.key}")  # noqa: E731
    pay = {"call": times_out, "lookup": {"call": look_up}, "on_succeeded": handler}
    async with old.relay(pay=pay, lease="1s"):
        await eventually(lambda: len(seen) == 2)
        assert new.box.get("pay", "locked").error == "TimeoutError: in private"
        with new.engine.begin() as tx:
            new.box.confirm(tx, new.box.ledger.effect_id("pay", "locked"), result="paid")
        leased = "SELECT 1 FROM outbox.handler_runs WHERE due_at > owed_at"
        await eventually(lambda: old.sql(leased))
    assert seen == ["looked up free", "handled free"]
    async with with_keys(NEW, OLD).relay(pay=pay):
        await eventually(lambda: seen[2:] == ["handled locked"])
    assert new.box.get("pay", "locked").result == "paid"


@only_postgresql
def test_the_command_works_in_batches_and_leaves_a_locked_row_for_the_next_run(
    with_keys, monkeypatch, capsys
):
    monkeypatch.setattr(resealing, "_MOST_BYTES", 100)
    old, both = with_keys(OLD), with_keys(NEW, OLD)
    old.box.migrate()
    old.enqueue_many("mail", 10)
    both.configure()
    outbox = in_process(both, monkeypatch, capsys)
    with old.engine.begin() as tx:
        tx.exec_driver_sql("SELECT FROM outbox.effects WHERE key = '4' FOR UPDATE")
        report = outbox("encrypt --json", expect=1).json
    assert (report["rewritten"], report["left"], report["is_complete"]) == (10, 1, False)
    assert f"warning: Some content may be under {old.key_id}" in encryption_checks(both)
    assert f"Nothing needs {old.key_id} any more" in outbox("encrypt").out
    assert encryption_checks(with_keys(NEW)).startswith("ok: ")
    assert with_keys(NEW).box.get("mail", "4").payload == {"n": 4}


def test_a_key_is_the_same_in_each_form_that_tools_print():
    key = bytes(range(224, 256))
    url_safe = urlsafe_b64encode(key)  # as from Fernet.generate_key()
    usual = url_safe.decode().replace("-", "+").replace("_", "/")
    forms = [f"{usual}\n", url_safe, url_safe.decode().rstrip("="), key.hex(), key.hex().upper()]
    settings = Settings("sqlite:///unused.db", encryption_keys=forms)
    assert len(Outbox(settings).ledger.keyring.ids) == 1


@pytest.mark.parametrize(
    "keys", [NEW, [NEW[:-4]], [NEW, "correct horse battery"], [b"n" * 32], [None]]
)
def test_bad_keys_are_refused_without_being_shown(keys):
    for build in (Settings, Outbox):
        with pytest.raises(SettingsError, match="encryption_keys") as raised:
            build("sqlite:///unused.db", encryption_keys=keys)
        assert NEW[:8] not in str(raised.value) and "horse" not in str(raised.value)
    assert NEW not in repr(Settings("sqlite:///unused.db", encryption_keys=[NEW]))
