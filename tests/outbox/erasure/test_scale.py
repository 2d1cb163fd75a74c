"""An erasure by subject reads that subject's rows, however large the ledger is."""

from functools import partial

from idempotency import Job
from tests.outbox.operations.support import stage
from tests.outbox.operations.test_scale import metered
from tests.support.many import add_many

MANY = 30_000  # with fewer, PostgreSQL rightly prefers to read a whole table


def test_it_reads_few_rows_of_a_large_ledger(app, monkeypatch):
    for state in ("succeeded", "failed"):
        stage(app, state, state, subject="jane", ordering_key="line")
    Job(app.box, "report", key="1", subject="jane").step("write", str, "text")
    add_many(app.owner.box.ledger, "ship", "succeeded", MANY, payload=b"{}")
    app.sql("UPDATE outbox.effects SET subject = 'user:' || (seq / 50) WHERE seq % 10 = 0")
    if app.on_postgresql:
        app.sql("ANALYZE")
    with metered(app, monkeypatch) as cost:
        erase = partial(app.operations.erase, subject="jane", reason="asked", vacuum=False)
        assert cost(erase) < MANY // 10
        assert app.operations.erasures()[0].effects == 3
