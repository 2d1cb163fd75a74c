"""The app, as a project uses it: settings, `migrate`, `enqueue` and `manage.py outbox`."""

import json
import re

from tests.support.marks import only_sqlite


def test_a_project_migrates_enqueues_and_delivers(project):
    project.configure(
        'OUTBOX = {"destinations": {"mail": {"type": "python", "call": "shop.effects:mail"}}}'
    )
    project.write(
        "shop/effects.py",
        """
        from shop.models import Order

        def mail(effect):
            return Order.objects.get(id=effect.payload["order"]).note
        """,
    )
    project.migrate()
    project.run("""
        import sys
        from django.db import transaction
        from relay.django import enqueue
        from shop.models import Order

        for note in ("kept", "rolled back"):
            with transaction.atomic():
                order = Order.objects.create(note=note)
                enqueue("mail", {"order": order.id}, key=("receipt", order.id))
                transaction.set_rollback(note != "kept")
        heavy = {"pycurl", "aiokafka", "typer", "rich", "starlette", "relay.runner"}
        assert not heavy & set(sys.modules), heavy & set(sys.modules)
    """)
    project.manage("outbox", "relay", "--drain", "--processes", "2")
    shown = project.manage("outbox", "show", "mail", "receipt:1", "--json")
    assert '"kept"' in json.dumps(json.loads(shown))
    project.manage("outbox", "show", "mail", "receipt:2", status=1)


@only_sqlite
def test_system_checks_name_each_mistake(project):
    printed = project.run("""
        from django.core.checks import run_checks
        from django.test import override_settings

        python = {"type": "python", "call": "shop.models:Order"}
        for outbox in [
            {"destinations": {"mail": python | {"timeout": "${ONLY_THE_RELAY_HAS_THIS}"}}},
            {"database": "sqlite:///other.db"},
            {"using": "other"},
            {"destination": {}},
            {"destinations": {"mail": python | {"timeuot": "1s"}}},
            {"destinations": {"mail": python | {"on_failed": "shop.missing:f"}}},
            {"destinations": {"hook": {"type": "http", "endpoint": "shop.missing:f"}}},
            {"destinations": {"bus": {"type": "kafka", "sasl": {"token": "shop.missing:f"}}}},
            {"destinations": {"mail": python | {"rejected": ["shop.missing:Error"]}}},
        ]:
            with override_settings(OUTBOX=outbox):
                print([f"{each.id} {each.msg}" for each in run_checks()])
        open("outbox.toml", "w").close()
        print([each.id for each in run_checks(include_deployment_checks=True, tags=["outbox"])])
    """)
    fine, *mistakes, warnings = printed.splitlines()
    assert fine == "[]"
    words = ["E001 .*DATABASES", "E001 .*using", "E001 .*destinations", "E001 .*timeout"]
    words += ["E002 .*on_failed", "E002 .*hook.endpoint", "E002 .*sasl.token", "E002 .*rejected"]
    for line, pattern in zip(mistakes, words, strict=True):
        assert re.search(pattern, line)
    assert sorted(re.findall(r"W\d+", warnings)) == ["W001", "W002"]


@only_sqlite
def test_the_plain_command_points_to_manage_py(project):
    assert "manage.py outbox" in project.python("-m", "relay.cli", "status", status=1)
    mail = '[destinations.mail]\ntype = "python"\ncall = "shop.models:Order"'
    project.write("outbox.toml", f'database = "{project.url}"\n{mail}')
    assert "manage.py outbox" in project.python("-m", "relay.cli", "relay", status=1)
