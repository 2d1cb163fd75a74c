"""Why an effect is where it is, and what would move it, in words."""

from typing import TYPE_CHECKING

from outbox import rules
from outbox.durations import describe_duration
from outbox.rules import Block
from outbox.states import State, Stop, Terms

if TYPE_CHECKING:
    from outbox.store.overview import Status
    from outbox.store.reading import Story

ABSENCE_NOTES = {
    Block.TARGET_CHANGED: "The lookup did not find it, but it was sent to another target.",
    Block.NO_PROMISE: (
        "The lookup did not find it, which proves nothing unless `settle` was set when it was "
        "sent and is set now."
    ),
    Block.TOO_EARLY: "The lookup did not find it, but an attempt could still land: it asks again.",
    Block.UNTRUSTED: (
        "The lookup did not find it, but it did not find any effect that is known to be applied "
        "either, so it may be asking in the wrong place. Check it; if it is right, wait for a "
        "success or set trust_absent = true."
    ),
}
_STOPS = {
    Stop.REJECTED: "an attempt was rejected",
    Stop.SPENT: "the retry budget is spent",
    Stop.EXPIRED: "it expired",
    Stop.CANCELLED: "it was cancelled",
}
_BLOCKS = {
    Block.TARGET_CHANGED: "the destination's target has changed since",
    Block.NO_PROMISE: "no promise to drop repeats (`dedupes_for`) covers it",
}
_OUTSIDE_WINDOW = (
    "a resend would fall outside the provider's `dedupes_for`, or the settings changed"
)


def explain(story: "Story", terms: Terms | None = None) -> str:
    effect, standing = story.effect, story.effect.standing
    stop = _STOPS[standing.stop] if standing.stop else ""
    match effect.state:
        case State.SUCCEEDED if standing.duplicated:
            return (
                "Applied, and two attempts reported success. Unless the provider dropped the "
                "repeat, it was applied twice: check there."
            )
        case State.SUCCEEDED:
            return "Applied."
        case State.CANCELLED:
            return "Cancelled, and certainly not applied."
        case State.ABANDONED:
            return "Given up while unknown. It may have been applied."
        case State.RUNNING:
            return f"Attempt {effect.attempts} is under way."
        case State.FAILED:
            fix = "" if standing.stop is Stop.EXPIRED else "`outbox retry` sends it again; "
            return f"Certainly not applied: {stop}. {fix}`outbox cancel` closes it."
        case State.PENDING:
            return _why_pending(story)
    if rules.call_lives(standing, story.now):
        return "The call is still running past its timeout. Its outcome is recorded when it ends."
    block = rules.resend_block(standing, terms, story.now)
    why = stop or (_BLOCKS.get(block, _OUTSIDE_WINDOW) if block else _OUTSIDE_WINDOW)
    lookup = standing.lookup_note or "A lookup, if the destination has one, can settle it."
    return (
        f"It may have been applied, and is not sent again because {why}. {lookup} "
        "Otherwise check at the provider and run `outbox resolve`."
    )


def _why_pending(story: "Story") -> str:
    if head := story.held_by:
        return f"Held behind {head.key!r}, which has the same ordering key and is {head.state}."
    what = "Its next attempt" if story.effect.attempts else "It"
    if story.effect.in_doubt:
        what = "It may have been applied. A resend, which the provider would drop as a repeat,"
    if story.due_at > story.now:
        return f"{what} is due in {describe_duration(story.due_at - story.now)}."
    return f"{what} is due, and waits for a relay."


def attention(status: "Status") -> list[str]:
    """What needs a person, one sentence each."""
    served = {name for relay in status.relays for name in relay.breakers}
    problems = []
    for name, counts in status.destinations.items():
        for state in (State.UNKNOWN, State.FAILED):
            if counts[state]:
                problems.append(
                    f"{name}: {counts[state]:,} {state}. See `outbox list {name} --state {state}`."
                )
        if name in status.oldest_due and name not in served and name not in status.paused:
            problems.append(f"{name}: effects are due, and no live relay serves it.")
    return problems
