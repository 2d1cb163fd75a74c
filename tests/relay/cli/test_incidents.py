"""An incident is printed as one line, whose command settles its effects and no others."""

import re
import shlex
import subprocess

import pytest

from outbox.model.causes import EXPIRED
from outbox.operations import Action, Filter
from tests.outbox.operations.support import (
    attempt,
    groups,
    matching_keys,
    stage,
    stage_each,
)
from tests.support.many import add_many
from tests.support.marks import only_sqlite
from tests.support.waiting import wait_until


def commands_in(text):
    """Each command's arguments, as a real shell passes them."""
    return [
        subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line}"], text=True).splitlines()
        for line in re.findall(r"`outbox ((?:resolve|retry|cancel) .*)`", text)
    ]


def test_an_incident_is_three_lines_whose_commands_settle_only_their_own(app, cli):
    stage_each(app, "unknown", "HTTP 502", "a1", "a2", "a3")
    stage_each(app, "unknown", "S3UploadFailedError", "b1", "b2")
    stage_each(app, "failed", "HTTP 422", "c1")
    shown = cli("status", expect=3).out
    assert re.findall(r"Needs attention: ship: (.*?\))", shown) == [
        "3 unknown (HTTP 502)",
        "2 unknown (S3UploadFailedError)",
        "1 failed (HTTP 422)",
    ]
    stage_each(app, "unknown", "HTTP 502", "nobody has checked this one")
    first, second, third = commands_in(shown)

    assert "exactly one of" in cli("", *first, "--yes", expect=2).err
    cli("", *first, "--applied", "--yes")
    assert matching_keys(app, Filter(state="succeeded")) == ["a1", "a2", "a3"]
    cli("", *second, "--not-applied", "--yes")
    assert matching_keys(app, Filter(state="pending")) == ["b1", "b2"]
    cli("", *third, "--yes")
    assert matching_keys(app, Filter(state="pending")) == ["b1", "b2", "c1"]
    assert matching_keys(app, Filter(state="unknown")) == ["nobody has checked this one"]


def test_rejections_are_told_apart_by_the_opening_of_their_message(app, cli):
    errors = {
        "a1": "Rejected: address of order 17 is invalid",
        "a2": "Rejected: address of order 2041 is incomplete",
        "a3": 'Rejected: address of order "x" is invalid',
        "b1": "Rejected: account suspended: ann",
        "b2": "Rejected: account suspended: bob",
        "c": "NotApplied: no such user ann",
        "d": "Rejected",
    }
    for key, error in errors.items():
        stage(app, "failed", key, error=error)
    assert {i.cause: matching_keys(app, i.filter) for i in app.operations.incidents()} == {
        "Rejected: address of order": ["a1", "a2", "a3"],
        "Rejected: account suspended": ["b1", "b2"],
        "NotApplied: no such user": ["c"],
        "Rejected": ["d"],
    }
    cli("", *commands_in(cli("status", expect=3).out)[1], "--yes")
    assert matching_keys(app, Filter(state="pending")) == ["b1", "b2"]


def test_a_whole_key_can_be_a_filter(app, cli):
    stage_each(app, "failed", "HTTP 422", "order:1", "order:10")
    assert "order:10" not in cli("list --key order:1").out
    assert cli("retry ship --key order:1 --reason fixed --yes --json").json["changed"] == 1
    assert matching_keys(app, Filter(state="failed")) == ["order:10"]


def test_a_command_run_twice_does_not_release_the_attempt_that_it_allowed(app, cli):
    stage_each(app, "unknown", "HTTP 502", "a")
    for _ in range(2):  # the second command must take an effect that was released before
        [release] = commands_in(cli("status", expect=3).out)
        cli("", *release, "--not-applied", "--yes")
        assert app.state("ship", "a") == "pending"
        attempt(app, "unknown", error="HTTP 502")
        assert "No effect fits" in cli("", *release, "--not-applied", "--yes").out
        assert app.state("ship", "a") == "unknown"


def test_odd_errors_are_counted_and_found_alike_and_stay_text_in_a_shell(app, cli):
    odd = [
        "",
        "can't $(touch x) `touch y`; it's gone",
        'say "error":"no" and "restore":1',
        "Zoë's parcel\\ wasn't\nfound",
        "--all",
        "Rejected: ",
        'Rejected: "quoted" first',
        "Rejected: : twice",
        "NotApplied: two\nlines: here",
        "Rejected:no space",
        "HTTP 5",
        "HTTP 5xx or so",
        "HTTP/2 stream 7 was reset",
        "x" * 300,
        "\x1b[2J",
    ]
    for number, error in enumerate(odd):
        stage(app, "failed", str(number), error=error)
    retries = commands_in(cli("status", expect=3).out)
    for incident, retry in zip(app.operations.incidents(), retries, strict=True):
        assert cli("", *retry, "--yes", "--json").json["changed"] == incident.count
    assert app.counts("ship") == {"pending": len(odd)}


async def test_expired_effects_are_offered_a_cancel_since_no_retry_takes_them(app, cli):
    app.enqueue("ship", "late", expires="1ms")
    app.enqueue("ship", "scheduled", delay="1h")
    wait_until(lambda: (story := app.operations.story("ship", "late")).now > story.due_at + 0.01)
    await app.drain(ship={"call": pytest.fail})
    assert groups(app) == [("failed", EXPIRED, 1)]
    [cancel] = commands_in(cli("status", expect=3).out)
    cli("", *cancel, "--yes")
    assert app.counts("ship") == {"cancelled": 1, "pending": 1}


@only_sqlite
def test_resolve_without_an_action_lists_each_choice_and_keeps_the_filters(app, cli):
    stage_each(app, "unknown", "HTTP 502", "eu:1", "us:1")
    (app.folder / "outbox.toml").rename(app.folder / "my shop.toml")
    config = "--config", "my shop.toml"
    shown = cli("resolve --key-prefix eu:", *config, expect=3).out
    assert "1 unknown (HTTP 502)" in shown
    assert "Latest error: HTTP 502 <html>" in shown
    assert app.counts("ship") == {"unknown": 2}
    listing, _, _, abandon = map(shlex.split, re.findall(r": outbox (.*)", shown))
    assert [effect["key"] for effect in cli("", *listing, "--json").json] == ["eu:1"]
    cli("", *abandon, "--yes")
    assert matching_keys(app, Filter(state="abandoned")) == ["eu:1"]

    [incident] = cli("resolve ship --json", *config, expect=3).json["incidents"]
    assert cli("status --json", *config, expect=3).json["incidents"] == [incident]
    cli("", *shlex.split(incident["commands"][Action.APPLIED])[1:], "--yes")
    assert "No unknown or failed effect" in cli("resolve", *config).out


@only_sqlite
def test_an_action_on_several_causes_names_them_first(app, cli):
    stage_each(app, "unknown", "HTTP 502", "a", "b")
    stage_each(app, "unknown", "S3UploadFailedError", "c")
    shown = cli("resolve ship --all --not-applied --dry-run --reason x").out
    assert "HTTP 502 (2), S3UploadFailedError (1)" in shown
    assert "--reason" in cli("resolve ship --all --not-applied --yes", expect=2).err
    assert "DESTINATION" in cli("resolve --all --not-applied --yes --reason x", expect=2).err
    assert app.counts("ship") == {"unknown": 3}


@only_sqlite
def test_a_retry_that_finds_only_unknown_effects_says_so(app, cli):
    stage_each(app, "unknown", "HTTP 502", "a", "b")
    for which in ("--all", "--error 502", "--state failed"):
        shown = cli(f"retry ship {which} --yes --reason x", expect=3).out
        assert "2 unknown, not failed" in shown
    assert "unknown" not in cli("retry ship --error elsewhere --yes --reason x").out
    assert app.counts("ship") == {"unknown": 2}


@only_sqlite
def test_hundreds_of_destinations_are_summed_up_but_for_those_in_trouble(app, cli):
    for number in range(200):
        add_many(app.owner.box.ledger, f"shop{number}", "succeeded", 2)
    stage(app, "unknown", "a", destination="shop7")
    app.operations.pause("shop8", reason="moving")
    app.enqueue("shop9", "due")
    rows = [line.split() for line in cli("status", expect=3).out.partition("\n\n")[0].splitlines()]
    assert [row[0] for row in rows[1:-1]] == ["shop7", "shop8", "shop9"]
    assert rows[-1][:5] == ["(198", "others)", "0", "0", "394"]
    assert "shop199 " in cli("status --all", expect=3).out
