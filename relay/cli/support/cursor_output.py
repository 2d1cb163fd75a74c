"""Prints a cursor with its history, and the result of changing a cursor."""

from collections.abc import Sequence

from outbox.cursors.actions import CursorChange, Reprocessed
from outbox.cursors.positions import brief
from outbox.cursors.views import CursorStory, LineageEntry
from outbox.model.states import State
from outbox.store.cursors.effects import RunEffect
from outbox.store.cursors.rows import Checkpoint, MigrationAnalysis
from relay.cli.support.output import print_json, print_table, say, shown_time

_LONGEST_POSITION = 500
_MEANINGS = {
    State.SUCCEEDED: "already happened; the same keys send nothing",
    State.PENDING: "still to be sent",
    State.RUNNING: "being sent now",
    State.UNKNOWN: "may have happened; the same keys send nothing",
    State.ABANDONED: "may have happened; the same keys send nothing",
    State.FAILED: "did not happen; only `outbox retry` sends them",
    State.CANCELLED: "did not happen; the same keys send nothing",
}


def print_story(story: CursorStory, limit: int) -> None:
    _print_facts(
        cursor=story.name,
        partition=story.partition,
        source=story.source,
        schema=story.schema,
        position=brief(story.position, _LONGEST_POSITION),
        generation=story.generation,
        stalled=story.stalled,
    )
    entries = [
        (shown_time(e.at), e.generation, e.kind, e.by, _describe_entry(e), e.reason)
        for e in story.history
    ]
    _print_section(["time (UTC)", "generation", "action", "by", "change", "reason"], entries)
    runs = [
        (
            r.id,
            r.generation,
            r.host,
            r.state,
            *map(shown_time, (r.started_at, r.advanced_at, r.ended_at)),
        )
        for r in story.runs
    ]
    _print_section(["run", "generation", "host", "state", "started", "last advance", "ended"], runs)
    advances = [(shown_time(a.at), a.run, brief(a.position)) for a in story.advances]
    _print_section(["advanced (UTC)", "run", "position"], advances)
    _print_effects("unsettled effect", story.unsettled[:limit], len(story.unsettled))


def _describe_entry(entry: LineageEntry) -> str:
    if entry.before is None:
        return _describe_checkpoint(entry.after)
    before, after = entry.before, entry.after
    text = f"{_describe_checkpoint(before, after)} -> {_describe_checkpoint(after, before)}"
    return f"{text} ({_describe_analysis(entry.verdict)})" if entry.verdict else text


def _describe_checkpoint(checkpoint: Checkpoint, other: Checkpoint | None = None) -> str:
    """Describe a cursor's position, followed by its schema and the input that it points into.

    `other` is a checkpoint to compare with. A schema or input that both share is left out.
    """
    words = [brief(checkpoint.position)]
    if other is None or checkpoint.schema != other.schema:
        words.append(f"as {checkpoint.schema}")
    if other is None or checkpoint.source != other.source:
        words.append(f"in {checkpoint.source}")
    return " ".join(words)


def _describe_analysis(analysis: MigrationAnalysis) -> str:
    lost = f", drops {brief(analysis.lost, _LONGEST_POSITION)}" if analysis.lost else ""
    return f"{analysis.migration}: {analysis.compatibility}{lost}"


def print_change(change: CursorChange, dry_run: bool, as_json: bool) -> None:
    if as_json:
        print_json(change)
        return
    _print_facts(
        before=_describe_checkpoint(change.before),
        after=_describe_checkpoint(change.after),
        reached=change.time and f"{shown_time(change.time.reached_at)} UTC",
        analysis=change.verdict and _describe_analysis(change.verdict),
        generation=change.generation,
    )
    if change.time and change.time.clock_went_back:
        say()
        say("The database's clock was set back and passed that time again. This is the first pass.")
    if change.reprocessed:
        _print_reprocessed(change.reprocessed)
    say()
    if change.written:
        say("Written and read back. Every earlier run is fenced.")
    else:
        say("Dry run: nothing changed." if dry_run else "Already migrated: nothing changed.")


def _print_reprocessed(found: Reprocessed) -> None:
    """Print the effects enqueued for the range of input that a cursor moves back over.

    The cursor's job will read that range again, so this also explains what would be sent a second
    time.
    """
    _print_effects("effect in the range", found.effects, sum(found.counts.values()))
    counts = [(count, state, _MEANINGS[State(state)]) for state, count in found.counts.items()]
    _print_section(["effects", "state", "meaning"], counts)
    say()
    if found.pruned:
        say("Effects of that time were pruned. They can't be listed, but their keys still count.")
    elif not found.counts:
        say("The ledger has no effect of this job in that range.")
    if found.counts and not found.exact:
        say("The history can't place that position, so some of these may lie before it.")
    say("Moving back undoes nothing, and only keys prevent repeats:")
    say("- A new key is sent, even if its rows were sent before, as in a page cut differently.")
    say('- A known key with new content fails the job; on_mismatch="keep" drops that content.')


def _print_effects(header: str, effects: list[RunEffect], count: int) -> None:
    _print_section(
        [header, "destination", "state"], [(e.key, e.destination, e.state) for e in effects]
    )
    if count > len(effects):
        say(f"These are the oldest {len(effects):,} of {count:,}. Raise --limit for more.")


def _print_facts(**facts: object) -> None:
    for name, value in facts.items():
        if value:
            say(f"{name + ':':<12}{value}")


def _print_section(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        say()
        print_table(headers, rows)
