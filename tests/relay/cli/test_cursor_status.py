"""Cursors in `outbox status` and `outbox show`."""

import json
from contextlib import suppress

from tests.support.cursors import open_job, page
from tests.support.marks import only_sqlite


@only_sqlite
def test_status_shows_stalled_jobs_and_fails_for_one_past_its_promise(app, cli):
    app.configure()
    with suppress(KeyError), open_job(app, "broken"):
        raise KeyError
    assert "Stalled: The cursor 'broken' has not moved" in cli("status").out
    with open_job(app, partition=2, stalled_after="1ms"):
        found = json.loads(cli("status", "--json", expect=3).out)
    assert [cursor["name"] for cursor in found["stalled_cursors"]] == ["sync", "broken"]
    assert "is still running. See `outbox cursor show sync --partition=2`" in found["attention"][0]


@only_sqlite
def test_show_names_the_run_and_position_that_made_an_effect(app, cli):
    app.configure()
    with open_job(app, start=7) as cursor:
        page(app, cursor, 8)
    made_by = json.loads(cli("show", "mail", "8", "--json").out)["made_by"]
    assert (made_by["cursor"], made_by["run"], made_by["position"]) == ("sync", cursor.run_id, 7)
