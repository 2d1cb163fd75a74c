"""First successes are stored in batches, and read as if each had a row of its own."""

import json
import random
from collections import Counter

from outbox.model.filters import Filter
from outbox.model.states import Ending, State
from outbox.store.admin import audits, search, story, trends
from outbox.store.delivery import outcomes, successes
from tests.outbox.operations.support import age
from tests.support.claims import NOTHING, HandRelay


def claim_new(app, keys):
    for key in keys:
        app.enqueue("ship", key)
    relay = HandRelay(app, NOTHING)
    claim, taken = relay.take(limit=len(keys))
    assert taken == list(keys)
    return relay, claim


def succeed(app, claim, results):
    """Record first successes. `results` maps seqs to the values that the calls returned."""
    ledger = app.box.ledger
    done = {seq: None if value is None else json.dumps(value) for seq, value in results.items()}
    accepted = ledger.run(outcomes.finish_successes(ledger.layout, "ship", {claim: done}))
    assert accepted == {claim.token}
    for seq in done:
        del claim.members[seq]


def rows_in(app, table):
    return app.sql(f"SELECT count(*) FROM outbox.{table}")[0][0]


def counts(app):
    return {state: n for state, n in app.operations.status().destinations["ship"].items() if n}


def test_a_claims_successes_are_one_row_with_their_results(app):
    values = [{"n": 1}, None, 'é "\x1e\\u001e\n', 0, "", [1003]]
    _, claim = claim_new(app, "abcdef")
    succeed(app, claim, dict(zip(claim.members, values, strict=True)))

    assert (rows_in(app, "successes"), rows_in(app, "standings")) == (1, 0)
    effects = [app.box.get("ship", key) for key in "abcdef"]
    assert [(e.state, e.attempts, e.result) for e in effects] == [
        (State.SUCCEEDED, 1, value) for value in values
    ]
    [event] = app.box.ledger.run(story.read_story(effects[2].id_text)).history
    assert (event.kind, event.actor) == ("applied", "by-hand")
    assert event.began_at <= event.at
    assert app.enqueue("ship", "c").state is State.SUCCEEDED
    assert app.box.ledger.run(search.destinations()) == ["ship"]


def test_overlapping_batches_of_several_claims_read_right(app, monkeypatch):
    monkeypatch.setattr(successes, "_MOST_RESULT_CHARS", 40)
    chance, run = random.Random(1), app.box.ledger.run
    claims = [claim_new(app, [f"{name}{n}" for n in range(45)])[1] for name in "ab"]
    expected = {}
    for claim in claims * 12:
        some = chance.sample(sorted(claim.members), chance.randint(1, 4))
        results = {seq: chance.choice([None, seq, "x" * 30]) for seq in some}
        succeed(app, claim, results)
        expected |= results
    assert rows_in(app, "successes") > successes._PAGE and rows_in(app, "standings")

    effects = [app.box.get("ship", f"{name}{n}") for name in "ab" for n in range(45)]
    assert {e.seq: e.result for e in effects if e.state is State.SUCCEEDED} == expected
    assert counts(app) == Counter(e.state for e in effects)
    seqs = sorted(expected)
    for edge in range(0, 95, 9):
        for limit in (1, 7, 100):
            newest = run(search.seqs(Filter(state=State.SUCCEEDED), edge, limit))
            assert newest == [seq for seq in reversed(seqs) if seq < edge][:limit]
            oldest = run(audits.successes("ship", edge, limit))
            assert [found.seq for found in oldest] == [seq for seq in seqs if seq > edge][:limit]
    assert run(search.seqs(Filter("ship"), 100, 100)) == [e.seq for e in reversed(effects)]
    assert sum(stay.succeeded for stay in run(trends.past("ship", 600)).stays) == len(seqs)
    monkeypatch.setattr(trends, "SAMPLE_SIZE", 10)
    sampled = [stay.weight for stay in run(trends.past(None, 600)).stays if stay.succeeded]
    assert round(sum(sampled)) == len(seqs) > len(sampled)


def test_effects_far_apart_are_found_in_their_batches(app):
    seqs = [1, 1000, successes.SPAN, successes.SPAN + 1, 2 * successes.SPAN, 9 * successes.SPAN]
    _, claim = claim_new(app, "abcdef")
    moved = dict(zip(claim.members, seqs, strict=True))
    for old, new in reversed(moved.items()):
        app.sql("UPDATE outbox.effects SET seq = :new WHERE seq = :old", old=old, new=new)
    claim.members = dict.fromkeys(seqs)
    succeed(app, claim, {seq: seq for seq in seqs})

    assert (rows_in(app, "successes"), rows_in(app, "standings")) == (2, 1)
    assert [app.box.get("ship", key).result for key in "abcdef"] == seqs


def test_a_later_change_to_one_member_keeps_every_result_and_history(app):
    relay, claim = claim_new(app, "abc")
    succeed(app, claim, {seq: [seq] for seq in claim.members})

    def stories():
        ids = [app.box.get("ship", key).id_text for key in "abc"]
        return [app.box.ledger.run(story.read_story(id)) for id in ids]

    before = stories()
    claim.token += 1  # as if a claim that a restore erased had also sent the effect
    relay.report(claim, "b", Ending.APPLIED, result="second")

    after = stories()
    assert [told.summary.duplicated for told in after] == [False, True, False]
    for old, new in zip(before, after, strict=True):
        assert new.effect.result == old.effect.result == [old.effect.seq]
        assert new.history[:1] == old.history
        assert new.summary.changed_at == old.summary.changed_at
    assert counts(app) == {State.SUCCEEDED: 3}


def test_pruning_erases_the_results_of_pruned_members_only(app):
    _, claim = claim_new(app, "abc")
    succeed(app, claim, dict(zip(claim.members, ["gone", "gone", "kept"], strict=True)))
    age(app, 2)
    app.sql("UPDATE outbox.effects SET created_at = created_at * 2 WHERE key = 'c'")

    assert app.operations.prune("1d").effects == 2
    assert [app.box.get("ship", key).result for key in "abc"] == [None, None, "kept"]
    assert "gone" not in str(app.sql("SELECT * FROM outbox.successes"))
    assert not app.enqueue("ship", "a").created
    assert counts(app) == {State.SUCCEEDED: 3}


def test_pruning_gathers_lone_successes_and_keeps_their_times_and_claims(app):
    for key in "abcde":
        _, claim = claim_new(app, key)
        if key != "c":
            succeed(app, claim, dict.fromkeys(claim.members, "gone"))
    age(app, 2)

    def listed():
        return [(e.seq, e.state, e.status, e.changed_at) for e in app.operations.each(Filter())]

    before = listed()
    assert app.operations.prune("1d").effects == 4
    assert (rows_in(app, "successes"), rows_in(app, "standings")) == (1, 0)
    assert listed() == before
    assert app.box.get("ship", "d").result is None
    assert app.enqueue("ship", "d").state is State.SUCCEEDED
    assert counts(app) == {State.SUCCEEDED: 4, State.RUNNING: 1}
