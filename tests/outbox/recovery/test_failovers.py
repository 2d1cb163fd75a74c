"""Real standbys that are really promoted, and the rule that says whether anything was lost."""

import asyncio
import subprocess
import sys
from contextlib import closing

import pytest

from idempotency import once
from outbox import Outbox, OutcomeUnknown
from outbox.recovery import failovers
from outbox.store.delivery.marks import LIVE_FOR, StoredMark
from outbox.store.recovery import restores
from tests.support.app import App
from tests.support.provider import Provider
from tests.support.standby import Replicated, reconnect, stage_failover, witnesses
from tests.support.waiting import eventually, wait_until


@pytest.fixture
def replicated(request, tmp_path):
    with (
        Replicated(synchronous=request.param == "sync") as servers,
        closing(App(servers.url(), tmp_path)) as app,
    ):
        app.box.migrate()
        yield servers, app


def on(kind):
    return pytest.mark.parametrize("replicated", [kind], indirect=True)


def latest_restore(app):
    return next(reversed(app.box.ledger.run(restores.history())), None)


def test_a_synchronous_failover_puts_nothing_in_doubt(tmp_path):
    counts = stage_failover(tmp_path, backlog=400)
    assert counts[:3] == (400, 0, 0)
    assert counts.seconds_until_flowing is not None


def test_a_failover_that_lost_claims_repeats_nothing(tmp_path):
    counts = stage_failover(tmp_path, backlog=400, relays=1, synchronous=False)
    assert (counts.duplicates, counts.seconds_until_flowing) == (0, None)
    assert counts.unknown >= 400 - counts.delivered > 0  # calls in flight report their success


@on("sync")
def test_callers_vouch_with_no_relay_even_while_idle(replicated):
    servers, app = replicated
    with closing(Outbox(app.url)) as other:
        idle = once(other, "mail", key=lambda key: key)(lambda key: key)
        busy = once(app.box, "mail", key=lambda key: key)(lambda key: key)
        assert (idle("a"), busy("b")) == ("a", "b")
        servers.fail_over()
        reconnect(app)
        assert busy("c") == "c"
        assert latest_restore(app).lossless
        assert other.ledger.witness.name in latest_restore(app).reason


@on("sync")
async def test_caution_stands_if_a_relay_does_not_return(replicated, monkeypatch):
    monkeypatch.setattr(failovers, "PATIENCE", 1.0)
    servers, app = replicated
    with Provider() as provider:
        app.configure(other={"url": provider.url})
        app.enqueue("ship", "a")
        app.operations.pause("ship", reason="keeps it pending")
        dying = app.spawn("relay")
        async with app.relay(ship={"url": provider.url}):
            await eventually(lambda: len(witnesses(app)) == 2, timeout=60)
            await asyncio.to_thread(servers.fail_over, dying.kill)
            reconnect(app)
            await eventually(lambda: app.state("ship", "a") == "unknown")
    assert f":{dying.pid}:" in latest_restore(app).reason


@on("async")
async def test_an_idle_relay_does_not_vouch_for_a_recovery_to_an_earlier_time(replicated):
    """The relay never claimed, and the caller that did has gone with no trace on the standby."""
    servers, app = replicated
    async with app.relay(lease="1s", ship={"call": lambda effect: None}):
        await eventually(lambda: witnesses(app))
        servers.fall_behind()
        with closing(Outbox(app.url)) as gone:
            once(gone, "mail", key=lambda key: key)(lambda key: key)("erased")
        relay_marks = "SELECT 1 FROM outbox.marks WHERE token <> 0 AND alive_until = at"
        await eventually(lambda: app.sql(relay_marks))  # it has seen the standby go
        await asyncio.to_thread(servers.fail_over)
        reconnect(app)
        await eventually(lambda: latest_restore(app))
    assert latest_restore(app).is_open
    with pytest.raises(OutcomeUnknown):
        once(app.box, "mail", key=lambda key: key)(lambda key: pytest.fail("made again"))("erased")


@on("async")
def test_a_caller_whose_every_mark_was_lost_objects_by_itself(replicated):
    servers, app = replicated
    servers.fall_behind()
    # Another standby keeps the caller watching, but the one that is behind is promoted.
    with servers.another_standby():
        once(app.box, "mail", key=lambda key: key)(lambda key: key)("erased")
        servers.fail_over()
    reconnect(app)
    assert "no longer has" in wait_until(lambda: latest_restore(app)).reason


def beat(name, at):
    return StoredMark(name, at, at + LIVE_FOR, None, False)


def report(name, at, vouches=True):
    return StoredMark(name, at, 0.0, "new", vouches)


SIGNED_OFF = StoredMark("b", 999, 0.0, None, False)


@pytest.mark.parametrize(
    ("marks", "now", "is_lossless"),
    [
        ([beat("a", 1000), report("a", 1010)], 1011, None),  # others may still object
        ([beat("a", 1000), report("a", 1010)], 1015, True),
        ([beat("b", 999), beat("a", 1000), report("a", 1010)], 1020, None),
        ([beat("b", 999), beat("a", 1000), report("a", 1010)], 1026, False),
        ([beat("b", 900), beat("a", 1000), report("a", 1010)], 1015, True),  # b died long before
        ([beat("b", 998), SIGNED_OFF, beat("a", 1000), report("a", 1010)], 1015, True),
        ([beat("a", 1000), report("a", 1010, vouches=False)], 1010, False),
        ([beat("a", 1000), report("a", 1400)], 1405, False),  # too long a gap for a failover
        ([SIGNED_OFF, report("newcomer", 1010, vouches=False)], 1010, False),
        ([beat("a", 1000), report("newcomer", 1009, False), report("a", 1010)], 1015, True),
    ],
)
def test_a_failover_is_lossless_only_if_all_who_were_live_vouch(marks, now, is_lossless):
    judged = failovers.judge(marks, "new", now)
    assert (judged and judged.is_lossless) is is_lossless


BRIEF_PROGRAM = """
import gc, os, sys
from idempotency import once
from outbox import Outbox

def call(box, key):
    once(box, "mail", key=lambda key: key)(lambda key: key)(key)

url, ending = sys.argv[1:]
if ending == "dropped":
    call(Outbox(url), ending)
    gc.collect()
else:
    box = Outbox(url)
    call(box, ending)
if ending == "closed":
    box.close()
    call(box, "reopened")
    box.close()
    os._exit(0)
"""


@on("sync")
def test_a_failover_waits_for_no_program_that_has_ended(replicated, monkeypatch):
    monkeypatch.setattr(failovers, "PATIENCE", 1.0)
    monkeypatch.setattr(failovers, "GRACE", 1.0)
    servers, app = replicated
    mail = once(app.box, "mail", key=lambda key: key)(lambda key: key)
    mail("before")
    programs = [
        subprocess.Popen([sys.executable, "-c", BRIEF_PROGRAM, app.url, ending])
        for ending in ("exited", "closed", "dropped")
    ]
    assert [program.wait() for program in programs] == [0, 0, 0]
    servers.fail_over()
    reconnect(app)
    assert mail("after") == "after"
    assert latest_restore(app).lossless
