"""`outbox demo`, run as a user runs it."""

import json
import os
import pty
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import pytest
from sqlalchemy import inspect

from relay.demo.providers import Promise, Side
from relay.demo.results import judge, tally
from tests.support.marks import only_postgresql
from tests.support.postgres import free_port


class Demo:
    """Runs in a process group and a temporary folder of its own, to show what it leaves."""

    def __init__(self, folder):
        self.folder, self.temporary = folder, folder / "temporary"
        self.temporary.mkdir()
        self.process = None

    def start(self, *arguments, patch="", stdout=subprocess.PIPE, **variables):
        self.process = subprocess.Popen(
            [sys.executable, "-Pc", f"{patch}\nimport relay.cli.__main__", "demo", *arguments],
            cwd=self.folder,
            env=os.environ | {"TMPDIR": str(self.temporary)} | variables,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        return self

    def first_kill(self):
        return next(line for line in self.process.stdout if "SIGKILL" in line)

    def finish(self, expect=0):
        output, errors = self.process.communicate(timeout=110)
        assert self.process.returncode == expect, f"{output}{errors}"
        assert "Traceback" not in errors, errors
        with pytest.raises(ProcessLookupError):
            os.killpg(self.process.pid, 0)
        assert not list(self.temporary.iterdir())
        assert not list(self.folder.glob("outbox-demo-*"))
        return output, errors


@pytest.fixture
def demo(tmp_path):
    demo = Demo(tmp_path)
    yield demo
    if demo.process.returncode is None:
        os.killpg(demo.process.pid, signal.SIGKILL)
        demo.process.communicate()


def contents(app):
    inspector = inspect(app.engine)
    return {
        (schema, table): app.sql(f'SELECT * FROM "{schema}"."{table}"')
        for schema in set(inspector.get_schema_names()) - {"information_schema"}
        for table in inspector.get_table_names(schema)
    }, inspector.get_schema_names()


def test_it_passes_beside_existing_data_where_blind_retries_duplicate(app, demo):
    app.enqueue("onceward-nothing", ("ship", 2))
    before = contents(app)

    output, _ = demo.start("--database", app.owner.url, "--kills", "4", "--json").finish()

    report = json.loads(output)
    assert report["passed"] and report["kills"] and not report["enqueued_twice"]
    ours, blind = report["results"]["onceward"], report["results"]["blind"]
    assert [(t["duplicated"], t["lost"]) for t in ours.values()] == [(0, 0)] * 3
    assert ours["dedupes"]["applied"] == ours["lookup"]["applied"] == 120
    held = ours["nothing"]
    assert held["unknown"] > 0
    assert held["applied"] + held["unknown"] - held["unknown_applied"] == 120
    assert [t["applied"] for t in blind.values()] == [120] * 3
    assert blind["dedupes"]["duplicated"] == 0
    assert blind["lookup"]["duplicated"] + blind["nothing"]["duplicated"] > 0
    assert contents(app) == before


def test_it_ignores_proxies_and_the_project_that_it_is_run_in(demo, tmp_path):
    (tmp_path / "outbox.toml").write_text("not = [TOML")
    (tmp_path / "relay.py").write_text("raise SystemExit('the wrong relay')")
    proxy = f"http://127.0.0.1:{free_port()}"
    variables = dict.fromkeys(("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"), proxy)
    variables |= {"no_proxy": "", "NO_PROXY": "", "OUTBOX_DATABASE_URL": "sqlite:///theirs.db"}
    variables |= {"COLUMNS": "80"}

    output, _ = demo.start("--kills", "2", **variables).finish()

    assert "reruns a page: 0 enqueued twice" in output
    assert "Passed: no duplicate and no silent loss" in output
    assert ["dedupes", "60/60", "0", "0", "0", "60/60", "0", "0"] in map(
        str.split, output.splitlines()
    )
    assert "\x1b" not in output
    assert {path.name for path in tmp_path.iterdir()} == {"outbox.toml", "relay.py", "temporary"}


# Order 3 goes to the provider that dedupes, and order 1 to the one with a lookup.
DISHONEST_PROVIDERS = """
from relay.demo.providers import Provider

def ship(self, order, key, honestly=Provider.ship):
    if order != 3:
        honestly(self, order, key)
    if order == 1:
        honestly(self, order, key)

Provider.ship = ship
"""


def test_a_duplicate_or_a_silent_loss_in_a_ledger_fails_it_on_a_narrow_terminal(demo):
    screen, terminal = pty.openpty()
    narrow = {"TERM": "xterm", "COLUMNS": "66", "PYTHONIOENCODING": "ascii"}
    demo.start("--kills", "1", patch=DISHONEST_PROVIDERS, stdout=terminal, **narrow)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as stream, suppress(OSError):  # Linux's end of file
        while chunk := stream.read(4096):
            shown += chunk

    demo.finish(expect=1)

    assert b"cursor at 90 of 90" in shown
    assert b"1 lost silently at 'dedupes'; 1 duplicated at 'lookup'" in shown
    assert b"Passed" not in shown


@pytest.mark.parametrize(
    ("promise", "ledger", "held", "kills", "twice", "problems"),
    [
        (Promise.NOTHING, [1], {1, 2}, 1, 0, []),
        (Promise.NOTHING, [1, 1, 2], {1}, 1, 0, ["1 duplicated at 'nothing'"]),
        (Promise.NOTHING, [1], {1}, 1, 0, ["1 lost silently at 'nothing'"]),
        (Promise.LOOKUP, [1], {2}, 1, 0, ["1 left unknown at 'lookup'"]),
        (Promise.LOOKUP, [1, 2], set(), 1, 2, ["2 enqueued twice"]),
        (Promise.LOOKUP, [1, 2], set(), 0, 0, ["no relay was killed mid-call"]),
    ],
)
def test_the_verdict(promise, ledger, held, kills, twice, problems):
    results = {Side.ONCEWARD: {promise: tally([1, 2], Counter(ledger), held, 0)}}
    report = judge(results, kills, twice, seconds=1)
    assert [problem.partition(",")[0] for problem in report.problems] == problems
    assert report.passed == (not problems)


def test_ctrl_c_leaves_nothing_behind(demo):
    demo.start().first_kill()
    os.killpg(demo.process.pid, signal.SIGINT)
    _, errors = demo.finish(expect=130)
    assert "Interrupted" in errors


@only_postgresql
def test_sigterm_leaves_nothing_behind(empty_app, demo):
    before = contents(empty_app)
    demo.start("--database", empty_app.url).first_kill()
    assert contents(empty_app) != before
    demo.process.terminate()
    demo.finish(expect=143)
    assert contents(empty_app) == before


@pytest.mark.parametrize(
    ("database", "message"),
    [
        ("postgresql://app:hunter2@127.0.0.1:{port}/shop", "Cannot use the database"),
        ("sqlite:///missing/app.db", "Name a folder that exists"),
        ("shop.db", "can't be read"),
    ],
)
def test_an_unusable_database_is_explained(demo, database, message):
    output, errors = demo.start("--database", database.format(port=free_port())).finish(expect=1)
    assert message in errors
    assert "hunter2" not in output + errors
