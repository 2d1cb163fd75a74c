"""What applications use in their own tests."""

import asyncio

import pytest

from idempotency import Inbox, Job, current_effect, once
from outbox import ABSENT, AsyncOutbox, Found, NotApplied
from outbox.testing import ANY
from relay.testing import OutboxTester
from tests.support import manual
from tests.support.marks import only_sqlite


@pytest.fixture
def outbox_box(app):
    return app.box


@only_sqlite
def test_the_manuals_tests_pass_in_a_project_of_their_own(empty_app):
    empty_app.write("test_shop.py", manual.code("testing", "python"))
    assert empty_app.spawn_python("-m", "pytest", "-q").wait() == 0


def test_assertions_fail_with_what_they_found(app, outbox_tester):
    with pytest.raises(AssertionError, match="outbox is empty"):
        outbox_tester.assert_enqueued("mail")
    app.enqueue_many("mail", 2)
    assert [effect.key for effect in outbox_tester.effects()] == ["0", "1"]
    assert outbox_tester.assert_enqueued("mail", {"n": ANY}, key=(1,), state="pending").key == "1"
    outbox_tester.assert_not_enqueued("sms")
    for wrong in ({}, {"key": "2"}, {"payload": None}, {"key": "1", "state": "failed"}):
        with pytest.raises(AssertionError, match=r"mail '1' pending \{'n': 1}"):
            outbox_tester.assert_enqueued("mail", **wrong)
    with pytest.raises(AssertionError, match="Expected 0 and found 1"):
        outbox_tester.assert_not_enqueued(payload={"n": 0})


def test_a_crash_holds_its_line_and_only_a_contract_resends(app, outbox_tester):
    sent = []
    plain = app.settings(mail={"call": lambda effect: sent.append(effect.key)})
    app.enqueue_many("mail", 3, ordering_key=lambda n: "o")
    with outbox_tester.crash_after_applied("mail", key="1"):
        outbox_tester.drain(plain)
    assert sent == ["0", "1"]
    assert [e.state for e in outbox_tester.effects()] == ["succeeded", "unknown", "pending"]

    sent.clear()
    deduping = app.settings(sms={**plain.destinations["mail"], "dedupes_for": "1h"})
    app.enqueue_many("sms", 3, ordering_key=lambda n: "o")
    with outbox_tester.crash_after_applied("sms", key="1"):
        outbox_tester.drain(deduping)
    assert sent == ["0", "1", "1", "2"]


@only_sqlite
async def test_a_drain_that_cannot_end_and_a_crash_that_never_came_fail(app):
    tester, loops = OutboxTester(AsyncOutbox(app.url)), set()

    async def refuse(effect):
        loops.add(asyncio.get_running_loop())
        raise NotApplied("down", retry_after="1h")

    app.enqueue("mail", "k")
    with pytest.raises(AssertionError, match=r"(?s)Work remains.*mail 'k' pending"):
        await tester.drain_async({"mail": refuse}, timeout="1s")
    assert loops <= {asyncio.get_running_loop()}
    with pytest.raises(AssertionError, match="Nothing crashed"), tester.crash_after_applied("a"):
        pass


async def test_a_crashed_wrapped_call_is_found_by_its_lookup(app, outbox_tester):
    charges = []

    def find(effect):
        return Found(1) if effect.id in charges else ABSENT

    @once(app.box, "charge", key="order:1", lookup=find)
    async def charge() -> int:
        charges.append(current_effect().id)
        return len(charges)

    with outbox_tester.crash_after_applied("charge"):
        await charge()
        pytest.fail("The caller outlived the crash.")
    assert app.state("charge", "order:1") == "unknown"
    assert (await charge(), len(charges)) == (1, 1)


def test_clear_frees_every_key_and_forgets_saved_results(app, outbox_tester):
    def use():
        with app.box.cursor("sync", source="crm", schema="id/1", start=0) as cursor:
            began_at = cursor.position
            with app.engine.begin() as tx:
                is_new = Inbox(app.box, "billing").accept(tx, "message")
                cursor.advance(tx, 1)
        created = app.enqueue("mail", "k", ordering_key="line").created
        outbox_tester.drain({"mail": lambda effect: None})
        return began_at, is_new, created, app.state("mail", "k"), Job(app.box, "j", key="k").uuid()

    *first, first_id = use()
    outbox_tester.clear()
    assert outbox_tester.effects() == []
    *second, second_id = use()
    assert first == second == [0, True, True, "succeeded"]
    assert first_id != second_id
