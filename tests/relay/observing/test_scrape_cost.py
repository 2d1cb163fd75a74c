"""A slow scrape reports the database as down, so it must not do the work of `outbox status`."""

from outbox.store.admin import incidents
from relay.observing.metrics import Metrics
from tests.outbox.operations.support import stage


def test_a_scrape_counts_unknown_effects_without_grouping_them(app, monkeypatch):
    stage(app, "unknown", "a", "b")
    monkeypatch.delattr(incidents, "counts")
    metrics = Metrics(app.operations.ledger, ["ship"], {}).collect()
    values = {(s.name, *s.labels.values()): s.value for m in metrics for s in m.samples}
    assert values["outbox_database_up",] == 1
    assert values["outbox_effects", "ship", "unknown"] == 2
