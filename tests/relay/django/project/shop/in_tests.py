"""What a project's own tests would do. tests/relay/django/test_testing.py runs them."""

from io import StringIO

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.test import SimpleTestCase, TestCase, TransactionTestCase, override_settings
from django.utils.translation import gettext_lazy

from idempotency import Job, once
from outbox import ABSENT, Found, Outbox, OutcomeUnknown, SettingsError, TransactionOpen
from outbox.operations import Operations
from relay.django import box, enqueue, signal
from relay.django.testing import outbox
from shop.models import Order

charges = []


def find_charge(effect):
    return Found("found") if Order.objects.filter(note="charged").exists() else ABSENT


@once(box, "charge", key=lambda order: ("order", order), lookup=find_charge)
def charge(order: int) -> str:
    charges.append(order)
    Order.objects.create(note="charged")
    return "fake"


@once(box, "refund", key=lambda order: ("order", order))
async def refund(order: int) -> str:
    return "refunded"


def mail(effect):
    with transaction.atomic():
        Order.objects.create(note="undone")
        transaction.set_rollback(True)
    return Order.objects.get(id=effect.payload["order"]).note


async def text(effect):
    return (await Order.objects.aget(id=effect.payload["order"])).note


def mailed(tx, effect):
    Order.objects.create(note=f"mailed {effect.result}")
    enqueue("text", effect.payload, key=effect.key)


async def texted(tx, effect):
    await Order.objects.acreate(note=f"texted {effect.result}")
    await sync_to_async(box.enqueue)(tx, "unserved", {}, key=effect.key)
    try:
        await refund(1)
    except TransactionOpen:
        await Order.objects.acreate(note="refused")


def place(note, key="the same in each test"):
    with transaction.atomic():
        order = Order.objects.create(note=note)
        enqueue("mail", {"order": order.id, "subject": gettext_lazy("Thanks")}, key=key)
    return order


def notes():
    return set(Order.objects.values_list("note", flat=True))


class Cases:
    def setUp(self):
        outbox.assert_not_enqueued()
        charges.clear()

    def test_effects_are_asserted_and_drained(self):
        order = place("a")
        with transaction.atomic():
            place("b", key="rolled back")
            transaction.set_rollback(True)
        outbox.assert_enqueued("mail", {"order": order.id, "subject": "Thanks"}, state="pending")
        outbox.drain()
        assert outbox.assert_enqueued("mail", state="succeeded").result == "a"
        assert notes() == {"a", "mailed a", "texted a", "refused"}
        outbox.assert_enqueued("unserved")

    def test_a_fake_takes_the_place_of_a_destination(self):
        place("a")
        outbox.drain({"mail": lambda effect: "by fake"})
        assert "mailed by fake" in notes()

    def test_a_handler_that_hides_an_error_keeps_nothing(self):
        def hides(tx, effect):
            Order.objects.create(note="half")
            transaction.set_rollback(True)

        place("a")
        retry = {"first_delay": "200ms", "max_delay": "200ms"}
        table = {"type": "python", "call": mail, "on_succeeded": hides, "retry": retry}
        with (
            override_settings(OUTBOX={"destinations": {"mail": table}}),
            self.assertRaisesMessage(AssertionError, "nothing was kept"),
            self.assertLogs("outbox"),
        ):
            outbox.drain()
        assert notes() == {"a"}

    def test_a_database_error_in_a_function_spares_the_test(self):
        order = place("a")
        with self.assertLogs("outbox"):
            outbox.drain({"mail": lambda effect: Order.objects.create(id=order.id)})
        outbox.assert_enqueued("mail", state="unknown")
        assert notes() == {"a"}

    def test_once_runs_once(self):
        assert [charge(1), charge(1), charges] == ["fake", "fake", [1]]

    def test_a_job_waits_for_a_signal_from_an_atomic_block(self):
        def ask(effect):
            return Job(box, "ask", key=effect.key).wait_for("reply", timeout="1d")

        jobs = {"jobs": {"type": "python", "call": ask, "dedupes_for": "forever"}}
        with transaction.atomic():
            enqueue("jobs", {}, key="k")
            with transaction.atomic():
                signal("ask", "k", "reply", "undone")
                transaction.set_rollback(True)
        outbox.drain(jobs)
        assert box.get("jobs", "k").state == "pending"
        with transaction.atomic():
            signal("ask", "k", "reply", "yes")
        outbox.drain(jobs)
        assert box.get("jobs", "k").result == "yes"

    def test_an_effect_and_its_step_each_await_approval(self):
        def pay(effect):
            job = Job(box, "pay", key=effect.key)
            job.step("order", lambda: Order.objects.create(note="paid").id, approval=True)

        with transaction.atomic():
            enqueue("jobs", {}, key="k", approval=True)
        approvals = Operations(box.ledger).approvals
        for name, key in (("jobs", "k"), ("pay/order", "k:1")):
            outbox.drain({"jobs": {"type": "python", "call": pay, "dedupes_for": "forever"}})
            assert [request.effect.key for request in approvals.waiting()] == [key]
            assert notes() == set()
            approvals.approve(name, key, reason="fine")
        outbox.drain({"jobs": {"type": "python", "call": pay, "dedupes_for": "forever"}})
        assert (box.get("jobs", "k").state, notes()) == ("succeeded", {"paid"})

    def test_a_lookup_sees_the_tests_rows(self):
        with outbox.crash_after_applied("charge"):
            charge(1)
        assert [charge(1), charges] == ["found", [1]]

    def test_a_relay_runs_the_lookup(self):
        with outbox.crash_after_applied("charge"):
            charge(1)
        outbox.drain()
        outbox.assert_enqueued("charge", state="succeeded")

    def test_once_is_refused_in_an_atomic_block(self):
        calls = [
            lambda: charge(1),
            lambda: async_to_sync(refund)(1),
            lambda: Job(box, "job", key="1").step("step", lambda: charges.append(1)),
        ]
        for call in calls:
            with transaction.atomic(), self.assertRaisesMessage(TransactionOpen, "Commit first"):
                call()
        assert charges == []
        outbox.assert_not_enqueued()

    async def test_async_tests(self):
        with outbox.crash_after_applied("refund"):
            await refund(1)
        with self.assertRaises(OutcomeUnknown):
            await refund(1)
        await sync_to_async(place)("a")
        await outbox.drain_async()
        assert "texted a" in await sync_to_async(notes)()

    def test_the_command_sees_the_tests_effects(self):
        place("a", key="shown")
        call_command("outbox", "list", "--json", stdout=(printed := StringIO()))
        assert '"shown"' in printed.getvalue()
        with self.assertRaises(CommandError):
            call_command("outbox", "show", "mail", "missing", stderr=StringIO())


class InTestCase(Cases, TestCase):
    def test_our_time_limits_do_not_stay_on_the_tests_connection(self):
        place("a")
        outbox.drain()
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SHOW idle_in_transaction_session_timeout")
                assert cursor.fetchone() == ("0",)


class InTransactionTestCase(Cases, TransactionTestCase):
    pass


class WithoutDatabase(SimpleTestCase):
    def test_the_ledger_is_as_forbidden_as_the_orm(self):
        with self.assertRaisesMessage(AssertionError, "not allowed"):
            charge(1)

    def test_a_box_made_by_hand_may_not_write_to_the_real_database(self):
        refund = once(Outbox(settings.REAL_URL), "refund", key=lambda: "1")(lambda: "fake")
        with self.assertRaisesMessage(SettingsError, "relay.django.box"):
            refund()
