"""The example rules and the metrics, held against Prometheus's own checker."""

import asyncio
import re
import subprocess
from pathlib import Path

from tests.relay.observing.test_monitor import as_its_key_says, get, listening_relay
from tests.support.marks import only_sqlite

ROOT = Path(__file__).parents[3]
RULES = ROOT / "examples/monitoring/alerts.yml"


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def metrics_in(file):
    return set(re.findall(r"outbox_\w+", file.read_text()))


def test_the_rules_fire_when_they_should():
    promtool("test", "rules", RULES.with_suffix(".test.yml"))


@only_sqlite
async def test_the_metrics_are_well_formed_and_are_those_of_the_rules_and_the_manual(app):
    async with listening_relay(app, ship={"call": as_its_key_says}) as relay:
        _, text = await asyncio.to_thread(get, relay.monitor.address, "/metrics")
    promtool("check", "metrics", input=text)
    exported = set(re.findall(r"# TYPE (outbox_\w+)", text))
    assert metrics_in(ROOT / "docs/guides/monitoring.md") == exported
    # A tenant that is down, and an effect that waits for a person, are no cause for an alert.
    assert exported - metrics_in(RULES) == {
        "outbox_tenant_breakers_open",
        "outbox_awaiting_approval",
    }
    assert metrics_in(RULES) <= exported
