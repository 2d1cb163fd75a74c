"""The backend of `django.tasks`, with a real relay. Django 5.2 runs it on the backport."""

import pytest

from tests.support import manual
from tests.support.marks import only_sqlite

TASKS = """
import os, signal, time
from pathlib import Path

from idempotency import once
from outbox import NotApplied
from relay.django import box
from relay.django.task_api import base
from shop.models import Order

task = base.task

@task
def order(note):
    return {"id": Order.objects.create(note=note).id}

@task(queue_name="slow")
async def double(n):
    return 2 * n

@task
def broken(n):
    raise KeyError(n, " | raised os.system by a user's text")

@once(box, "charge", key=lambda: "k")
def charge() -> None:
    raise NotApplied("the provider is down")

@task
def order_and_charge():
    Order.objects.create(note="half")
    charge()

def noted(tx, effect):
    pass

@task(takes_context=True)
def second_time(context):
    if context.attempt == 1:
        raise NotApplied("not yet")
    return context.task_result.id

@task
def crash():
    Order.objects.create(note="crash")
    os.kill(os.getpid(), signal.SIGKILL)

@task(queue_name="slow")
def long():
    while not Path("go").exists():
        time.sleep(0.02)
    return "done"
"""
START = """
        import datetime, subprocess, sys
        from django.db import transaction
        from django.utils import timezone
        from relay.django import box
        from relay.django.task_api import exceptions
        from shop.tasks import *
        from tests.support.waiting import wait_until

        def relay():
            subprocess.run([sys.executable, "manage.py", "outbox", "relay", "--drain"])

        def raises(kind, function, *arguments):
            try:
                function(*arguments)
            except kind:
                return True
"""


@pytest.fixture
def shop(project):
    project.write("shop/tasks.py", TASKS)
    project.configure("""
        TASKS = {"default": {
            "BACKEND": "relay.django.task_backend.TaskBackend",
            "QUEUES": ["default", "slow"],
            "OPTIONS": {"retry": {"first_delay": "20ms"}},
        }}
        OUTBOX = {"relay": {"lease": "1s"}, "destinations": {"tasks.slow": {"timeout": "200ms"}}}
    """)
    project.migrate()
    return project


def test_tasks_follow_their_transaction_and_have_results(shop):
    shop.run(f"""{START}
        from outbox.operations import Operations
        from relay.django import box
        with transaction.atomic():
            lost = order.enqueue("rolled back")
            lost.refresh()
            assert (lost.status, lost.args) == ("READY", ["rolled back"])
            transaction.set_rollback(True)
        failures = [broken.enqueue(n) for n in range(100)]  # they must not hold up the others
        first, _ = order.enqueue("twice"), order.enqueue(note="twice")
        keyed = [order.using(key=("order", 7)).enqueue("keyed") for _ in range(2)]
        doubled, retried = double.enqueue(21), second_time.enqueue()
        half_done = order_and_charge.enqueue()
        later = order.using(run_after=timezone.now() + datetime.timedelta(days=1)).enqueue("later")
        order.using(subject=("user", 7)).using(key="erased").enqueue("erased")
        assert Operations(box.ledger).erase(subject="user:7", reason="asked").cancelled == 1
        relay()

        notes = sorted(Order.objects.values_list("note", flat=True))
        assert notes == ["half", "keyed", "twice", "twice"], notes
        assert keyed[0].id == keyed[1].id
        for result in (first, doubled, retried, later, half_done, failures[-1]):
            result.refresh()
        assert Order.objects.get(**first.return_value).note == "twice"
        assert first.enqueued_at and first.started_at <= first.finished_at
        assert (first.attempts, first.errors, later.status) == (1, [], "READY")
        assert double.get_result(doubled.id).return_value == 42
        assert (retried.return_value, retried.attempts) == (retried.id, 2)
        assert [error.exception_class for error in retried.errors] == [NotApplied]
        [error] = failures[-1].errors
        assert (failures[-1].status, error.exception_class) == ("FAILED", KeyError)
        assert "    raise KeyError(n, " in error.traceback
        assert (half_done.status, half_done.errors[0].exception_class) == ("FAILED", NotApplied)
        for id in (lost.id, "nonsense"):
            assert raises(exceptions.TaskResultDoesNotExist, order.get_result, id)
        assert raises(TypeError, order.enqueue, object())
    """)


@only_sqlite
def test_a_task_that_was_running_in_a_killed_relay_does_not_run_again(shop):
    shop.run(f"""{START}
        from outbox import OutcomeUnknown
        result = crash.enqueue()
        relay()
        relay()
        result.refresh()
        assert (result.status, result.attempts, Order.objects.count()) == ("FAILED", 1, 1)
        assert result.errors[0].exception_class is OutcomeUnknown
    """)


@only_sqlite
def test_a_task_that_raised_needs_attention_until_it_is_given_up_or_handled(shop):
    shop.configure("""
        handled = {"rejected": ["builtins:Exception"], "on_failed": "shop.tasks:noted"}
        OUTBOX["destinations"]["tasks.slow"] = handled
    """)
    shop.run(f"""{START}
        def outbox(*words):
            command = [sys.executable, "manage.py", "outbox", *words]
            return subprocess.run(command, capture_output=True, text=True)

        results = [broken.enqueue(1), broken.using(queue_name="slow").enqueue(2)]
        relay()
        assert (status := outbox("status")).returncode == 3, status
        outbox("resolve", "tasks.default", "--all", "--abandon", "--reason", "a bug", "--yes")
        assert (status := outbox("status")).returncode == 0, status
        for result in results:
            result.refresh()
            assert (result.status, result.errors[0].exception_class) == ("FAILED", KeyError)
    """)


@only_sqlite
def test_a_task_may_outlive_its_timeout(shop):
    shop.start("manage.py", "outbox", "relay")
    shop.run(f"""{START}
        result = long.using(key="a").enqueue()
        wait_until(lambda: box.get("tasks.slow", "a").error, 60)
        result.refresh()
        assert (result.status, result.errors, result.attempts) == ("RUNNING", [], 1), result
        Path("go").touch()
        wait_until(lambda: result.refresh() or result.is_finished)
        assert (result.return_value, result.errors, result.attempts) == ("done", [], 1), result
    """)


@only_sqlite
def test_the_guide_in_a_test_case(project):
    blocks = manual.blocks("django-tasks", "python")
    project.configure("".join(block.code for block in blocks if block.file))
    package = "from relay.django.task_api import base; task = base.task #"
    code = manual.code("django-tasks", "python").replace("from django.tasks", package)
    project.write("shop/tasks.py", code)
    project.write(
        "shop/tests.py",
        """
        from django.test import TestCase
        from relay.django.testing import outbox
        from shop.tasks import check_out

        class Tasks(TestCase):
            def test_invoice(self):
                result = check_out(42)
                outbox.drain()
                result.refresh()
                self.assertEqual(result.return_value, "invoice-42.pdf")
        """,
    )
    assert "Ran 1 test" in project.manage("test", "shop")
