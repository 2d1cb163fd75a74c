"""The `reconcile` command gives the same reasons for "can't tell" as the dashboard."""

import json

from outbox.store.recovery.lookups import LookupResult
from relay.reconciling import LookupProgress
from tests.relay.dashboard.support import leave
from tests.support.marks import only_sqlite
from tests.support.provider import Provider, Response


@only_sqlite
async def test_a_dry_run_says_why_it_cannot_tell(app):
    await leave(app, maybe="ab")
    with Provider(lambda request: Response(503)) as provider:
        app.configure(ship={"url": provider.url, "lookup": {"url": provider.lookup_url}})
        said = app.cli("reconcile", "--dry-run", expect=3).stdout
        reasons = json.loads(app.cli("reconcile", "--json", expect=3).stdout)["reasons"]
    [(reason, count)] = reasons["ship"].items()
    assert (count, "503" in reason) == (2, True)
    assert f"ship: 2 not settled. {reason}" in said


def test_reasons_are_few_and_add_up_and_a_later_answer_replaces_one():
    report = LookupProgress()
    for seq in range(10):
        report.note_answer(seq, LookupResult.CANT_TELL, f"error {max(seq, 2)}")
    report.note_answer(9, LookupResult.ABSENT, "")
    assert (report.reasons[0], report.reasons[-1]) == (("error 2", 3), ("Other reasons.", 2))
    assert sum(count for _, count in report.reasons) == 9
