"""The sentences of `outbox show` and `outbox status`: why effects are stuck, and what to do."""

from collections.abc import Sequence
from shlex import quote

from outbox.common.durations import describe_duration
from outbox.config.parsing import suggest
from outbox.model import rules
from outbox.model.effects import moment
from outbox.model.rules import ResendBlock
from outbox.model.states import (
    AWAITING_APPROVAL,
    CLOSED,
    Approval,
    Contract,
    EffectStatus,
    State,
    StopReason,
)
from outbox.model.targets import NOT_RESENT
from outbox.operations.controls import COMMANDS, Controls
from outbox.operations.handlers import describe_problem, describe_run
from outbox.operations.remedies import in_one_line
from outbox.operations.status import Status
from outbox.store.admin.erasure import ERASED, Erasure
from outbox.store.admin.pauses import Pause
from outbox.store.admin.story import Story
from outbox.store.idempotency.unattended import Unattended
from outbox.store.recovery.restores import Restore

# What follows a count of skipped effects in a report, for each value of `Skip`.
SKIPS = {
    "changed": "changed after they were counted. Run it again to count them anew.",
    "wrong_state": "with nothing to resolve, or cancelled already.",
    "expired": "expired. Cancel them, and enqueue under new keys.",
    "pruned": "whose payload has been pruned. Cancel them, and enqueue under new keys.",
    "still_running": "whose call is still running. Wait for its outcome.",
    "too_early": "whose last attempt may still land. Check again later, or add --force.",
    "unknown": (
        "unknown, not failed. They may have been applied, so a retry never sends them. Check at "
        "the provider; `outbox resolve` groups them by cause."
    ),
    "released_before": "released before and attempted since. If you mean those, add --again.",
    "compensated": (
        "that `on_failed` has made up for, or is about to. A retry would not undo that, a refund "
        "for example. To send them anyway, add --force."
    ),
}
_MOST_CURSORS = 10
_MOST_RUNS = 5
_STOPS = {
    StopReason.REJECTED: "an attempt was rejected",
    StopReason.SPENT: "the retry budget is spent",
    StopReason.EXPIRED: "it expired",
    StopReason.CANCELLED: "it was cancelled",
}
_BLOCKS: dict[ResendBlock | None, str] = {
    ResendBlock.TARGET_CHANGED: "the destination's target has changed since",
    ResendBlock.NO_PROMISE: "no promise to drop repeats (`dedupes_for`) covers it",
}
_OUTSIDE_WINDOW = (
    "a resend would fall outside the provider's `dedupes_for`, or the settings changed"
)


def explain(
    story: Story,
    contract: Contract | None = None,
    has_lookup: bool | None = None,
    controls: Controls = COMMANDS,
) -> str:
    """Return the sentences that tell an operator why an effect is in its state, and what to do.

    `contract` and `has_lookup` describe the destination's current settings, if those are known.
    """
    if any(event.kind == "adopted" for event in story.history):
        return "Applied: an audit found it at the provider only. A repeat sends nothing."
    why = _why(story, contract, has_lookup, controls)
    why = " ".join([why, *map(describe_run, story.handlers[-_MOST_RUNS:])])
    if story.withheld and story.effect.state not in CLOSED:
        why = f"{why} {story.withheld}"
    if any(event.kind == ERASED for event in story.history):
        return f"{why} Its content has been erased; its key stays taken."
    if story.effect.pruned:
        return f"{why} Its content, result and history have been pruned; its key stays taken."
    return why


def _why(
    story: Story, contract: Contract | None, has_lookup: bool | None, controls: Controls
) -> str:
    effect, status = story.effect, story.effect.status
    match effect.state:
        case State.SUCCEEDED if status.duplicated:
            return (
                "Applied, and two attempts reported success. Unless the provider dropped the "
                "repeat, it was applied twice: check there."
            )
        case State.SUCCEEDED:
            return "Applied."
        case State.CANCELLED if story.by_caller and status.stop is StopReason.REJECTED:
            return "Rejected, and certainly not applied. Its caller was told, so pruning closed it."
        case State.CANCELLED if status.stop not in (None, StopReason.CANCELLED):
            return "Failed, and certainly not applied. That was dealt with, so pruning closed it."
        case State.CANCELLED if status.approval is Approval.DENIED:
            return "A person denied it, and it was certainly not applied."
        case State.CANCELLED:
            return "Cancelled, and certainly not applied."
        case State.ABANDONED:
            return (
                "Given up while unknown. It may have been applied; if that turns out so, "
                f"{controls.record_applied} records it."
            )
        case State.RUNNING:
            last = (
                " It was cancelled, so none follows." if status.stop is StopReason.CANCELLED else ""
            )
            return f"Attempt {effect.attempts} is under way.{last}"
        case State.FAILED:
            return _why_failed(story, controls) + _blocks_its_ordering_key(story)
        case State.PENDING if effect.awaits_approval:
            return _why_awaiting(story, controls) + _blocks_its_ordering_key(story)
        case State.PENDING:
            return _why_pending(story, controls)
    return _why_unknown(story, contract, has_lookup, controls) + _blocks_its_ordering_key(story)


def describe_pause(pause: Pause, controls: Controls = COMMANDS) -> str:
    by = ", and ".join(
        f"at {p.at:%Y-%m-%d %H:%M:%S} UTC by {p.by} ({p.reason})" for p in pause.requests
    )
    if pause.tenant is not None:
        resume = f"`outbox resume {pause.destination} --tenant={quote(pause.tenant)}`"
        return (
            f"The tenant {pause.tenant} of {pause.destination} was paused {by}. {resume} ends that."
        )
    resume = controls.resume.format(destination=pause.destination)
    return f"{pause.destination} was paused {by}. {resume} ends that."


def describe_restore(restore: Restore) -> str:
    return (
        f"A restore was recorded at {moment(restore.at):%Y-%m-%d %H:%M:%S} UTC by {restore.actor} "
        f"({restore.reason}). Until `outbox restored --done`, new effects are looked up first, and "
        "held where the contract can't catch a replay."
    )


def describe_interrupted(erasure: Erasure) -> str:
    return (
        f"The erasure that {erasure.by} began at {erasure.began_at:%Y-%m-%d %H:%M:%S} UTC "
        f"({erasure.reason}) was interrupted, so some content may remain. Run `outbox erase` again "
        f"with the same filters ({erasure.filters})."
    )


def describe_unserved(name: str, status: Status) -> str:
    fix = "Start `outbox relay`."
    if status.configured and name not in status.configured:
        fix = f"The settings have no such destination. {suggest(name, status.configured)}"
    return f"{name}: effects are due, and no live relay serves it. {fix}"


def notes(status: Status) -> list[str]:
    """Return the lines of `outbox status` that need no action, such as who paused what."""
    quiet = [f"Stalled: {c.stalled}" for c in status.stalled_cursors if not c.overdue]
    if len(quiet) > _MOST_CURSORS:
        quiet[_MOST_CURSORS:] = [
            f"{len(quiet) - _MOST_CURSORS:,} more are in `outbox cursor list`."
        ]
    restores, pauses = status.open_restores, [*status.paused.values(), *status.paused_tenants]
    undecided = [
        f"{name}: {count:,} awaiting approval. See `outbox approvals {name}`."
        for name, count in status.awaiting_approval.items()
    ]
    return [*map(describe_restore, restores), *map(describe_pause, pauses), *undecided, *quiet]


def attention(status: Status, options: Sequence[str] = ()) -> list[str]:
    """Return the lines of `outbox status` about problems that need a person, one for each.

    `options` are arguments, such as --config, to add to the commands that the lines suggest.
    """
    return [*other_problems(status), *(in_one_line(each, options) for each in status.incidents)]


def other_problems(status: Status) -> list[str]:
    """Return one line for each problem that needs a person and is not an incident."""
    problems = [status.withheld] if status.withheld else []
    problems += [describe_unserved(name, status) for name in status.unserved]
    problems += [c.stalled for c in status.stalled_cursors if c.stalled and c.overdue]
    problems += map(describe_interrupted, status.interrupted_erasures)
    problems += map(_describe_unattended, status.unattended)
    problems += filter(None, map(describe_problem, status.handlers))
    return problems + [job.sentence for job in status.stalled_jobs]


def _describe_unattended(calls: Unattended) -> str:
    name, key = calls.destination, quote(calls.key)
    return (
        f"{name}: {calls.count:,} pending, with no caller, and no relay makes a wrapped call. "
        "Have the application call again with the same key, or give up, as with "
        f"`outbox cancel {name} {key}`. See `outbox list {name} --state pending`."
    )


def _why_stopped(stop: StopReason, status: EffectStatus) -> str:
    if stop is StopReason.SPENT and status.lost_claims:
        return "its relay died each time that it was sent, so it may be what crashes the relay"
    if stop is StopReason.REJECTED and status.error.startswith(NOT_RESENT):
        return status.error.removeprefix(NOT_RESENT)
    return _STOPS[stop]


def _why_failed(story: Story, controls: Controls) -> str:
    effect, stop = story.effect, story.effect.status.stop
    expired = effect.expiry is not None and effect.expiry / 1e6 <= story.now
    retry = "" if expired or effect.pruned else f"{controls.retry} sends it again; "
    why = f": {_why_stopped(stop, effect.status)}" if stop else ""
    if story.by_caller:
        return (
            f"Certainly not applied{why}. Its caller was told, so it needs no attention. "
            f"{controls.retry} lets the next call make it again."
        )
    if story.is_handled:
        return f"Certainly not applied{why}. on_failed deals with that, so it needs no attention."
    return f"Certainly not applied{why}. {retry}{controls.cancel} closes it."


def _why_unknown(
    story: Story, contract: Contract | None, has_lookup: bool | None, controls: Controls
) -> str:
    status = story.effect.status
    if rules.call_lives(status, story.now):
        return "The call is still running past its timeout. Its outcome is recorded when it ends."
    block = rules.resend_block(status, contract, story.now)
    stop = status.stop
    why = _why_stopped(stop, status) if stop else _BLOCKS.get(block, _OUTSIDE_WINDOW)
    said = f"It may have been applied, and is not sent again because {why}."
    if all(doubt.replay for doubt in status.doubts):
        first = "was not made" if story.withheld else "is looked up before it is sent"
        said = f"It may repeat an effect that a restore erased, so it {first}."
    elif any(doubt.restore for doubt in status.doubts):
        said = f"A restore may have erased an attempt. {said}"
    by_hand = f"check at the provider and {controls.resolve}."
    if story.effect.pruned:
        return f"{said} No lookup can ask without its content, so {by_hand}"
    if has_lookup is False:
        return f"{said} The destination has no lookup, so {by_hand}"
    if has_lookup:
        wait = (story.check_at or 0.0) - story.now
        when = f"in {describe_duration(wait)}" if wait > 0 else "next"
        ask = f"A relay looks it up {when}; {controls.reconcile} does now."
    elif story.by_caller:
        ask = (
            "If the call or step has a `lookup`, making the call or running the job again asks it. "
            f"Relays and {controls.reconcile} know only the lookups of `once` calls in `imports`."
        )
    else:
        ask = "A lookup, if the destination has one, can settle it."
    return " ".join(filter(None, [said, status.lookup_note, ask, f"Otherwise {by_hand}"]))


def _blocks_its_ordering_key(story: Story) -> str:
    key = story.effect.ordering_key
    return f" Until then, later effects with the ordering key {key!r} wait." if key else ""


def _why_awaiting(story: Story, controls: Controls) -> str:
    lets = "lets the next call make it" if story.by_caller else "lets a relay send it"
    said = f"It awaits approval. {controls.approve} {lets}; {controls.deny} cancels it."
    if story.effect.in_doubt:
        return f"{said} A restore may have erased an earlier decision, and an attempt."
    return said


def _why_pending(story: Story, controls: Controls) -> str:
    effect = story.effect
    if (wait := effect.status.wait) and wait.state == AWAITING_APPROVAL:
        return "A call that it makes awaits approval. It goes on when a person has decided."
    if wait and wait.state == State.PENDING and wait.until is None:
        return "Its job sleeps or waits for a signal, and then goes on. See `outbox job list`."
    if wait:
        return (
            "It waits for a call that is unknown or still running, and goes on when that is "
            f"settled: {effect.status.error}"
        )
    if story.by_caller and effect.in_doubt:
        return (
            "It may have been applied. The next call with its key resends it, which the provider "
            "would drop as a repeat."
        )
    if story.by_caller:
        return "It was not applied. The next call with its key makes it; no relay does."
    paused = f" {describe_pause(story.pause, controls)}" if story.pause else ""
    if head := story.held_by:
        see = controls.see_effect.format(destination=head.destination, key=quote(head.key))
        return (
            f"Held behind {head.key!r}, which has the same ordering key and is {head.state}. It "
            f"goes on when that succeeds, is cancelled or is abandoned{see}.{paused}"
        )
    what = "Its next attempt" if effect.attempts else "It"
    if effect.in_doubt:
        what = "It may have been applied. A resend, which the provider would drop as a repeat,"
    if story.due_at > story.now:
        return f"{what} is due in {describe_duration(story.due_at - story.now)}.{paused}"
    if paused or story.withheld:
        return f"{what} is due, but is not taken.{paused}"
    return f"{what} is due, and waits for a relay. {controls.status} shows whether one serves it."
