"""`show`, `doctor` and the log name the `not_applied` line for an exception that keeps coming."""

import re
import smtplib

import pytest

from outbox import Settings
from outbox.model.outcomes import import_name
from outbox.operations import Operations
from relay import Relay
from tests.support.marks import only_sqlite
from tests.support.waiting import eventually

LINE = '`not_applied = ["smtplib:SMTPConnectError", "builtins:ConnectionRefusedError"]`'
TABLE = {
    "call": f"{__name__}:send",
    "not_applied": ["smtplib:SMTPConnectError"],
    "breaker_after": 100,
}
refusals = set()


def send(effect):
    if effect.key in refusals:
        refusals.remove(effect.key)
        raise ConnectionRefusedError(111, f"Connection refused for {effect.key}")


def always_refused(effect):
    raise ConnectionRefusedError


async def refuse_once(app, *keys):
    refusals.update(keys)
    for key in keys:
        app.enqueue("mail", key)
    await Relay(Settings.load(app.folder / "outbox.toml")).run(drain=True)


def advice_of_doctor(app):
    checks = Operations(Settings.load(app.folder / "outbox.toml")).doctor()
    return [c.message for c in checks if (c.name, c.level) == ("exceptions", "warning")]


async def test_show_and_doctor_give_a_line_that_works_when_pasted(app, cli):
    def configure(line):
        app.write(
            "outbox.toml",
            f"""database = "{app.url}"
            [destinations.mail]
            type = "python"
            call = "{TABLE["call"]}"
            retry.first_delay = "10ms"
            {line}""",
        )

    configure('not_applied = ["smtplib:SMTPConnectError"]')
    await refuse_once(app, "a", "b")
    assert "not_applied" not in cli("show mail a").out
    assert advice_of_doctor(app) == []

    await refuse_once(app, "c")
    [advice] = advice_of_doctor(app)
    assert LINE in advice
    assert "only before it has changed anything" in advice
    assert advice in cli("show mail a").out

    configure(re.search("`(.*)`", advice)[1])
    await refuse_once(app, "d")
    assert app.history("mail", "d") == ["not_applied", "applied"]
    assert app.counts("mail") == {"unknown": 3, "succeeded": 1}
    assert advice_of_doctor(app) == []


@only_sqlite
async def test_the_repeated_attempts_of_one_effect_count(app, cli):
    table = TABLE | {"call": f"{__name__}:always_refused", "dedupes_for": "1h"}
    app.configure(mail=table)
    app.enqueue("mail", "a")
    async with app.relay(mail=table):
        await eventually(lambda: len(app.history("mail", "a")) >= 3)
    assert LINE in cli("show mail a --json").json["advice"]


@only_sqlite
async def test_the_log_gives_the_line_once(app, caplog):
    app.configure(mail=TABLE)
    await refuse_once(app, *"abcde")
    assert caplog.text.count(LINE) == 1


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (smtplib.SMTPServerDisconnected, "smtplib:SMTPServerDisconnected"),
        (type("MadeAtRunTime", (OSError,), {}), ""),
        (SystemExit, ""),
    ],
)
def test_only_a_name_that_the_setting_accepts_is_given(kind, name):
    assert import_name(kind) == name
