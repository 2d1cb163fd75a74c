"""An attempt: one try at sending a claimed effect."""

from collections.abc import Callable, Iterator, Sequence, Sized
from typing import TypeAlias

from msgspec import Struct

from outbox.common.clock import clock
from outbox.model import rules
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import FOREVER, NEW, Ending, Outcome

# Reports attempts that had the same outcome. One call for many is far cheaper than one for each.
OnOutcome: TypeAlias = Callable[[Sequence["Attempt"], Outcome], None]


class Attempt(Struct, gc=False):
    """One try at sending `effect`, which the relay holds under `claim`."""

    effect: Effect
    claim: Claim
    start_by: float = FOREVER  # on this process's clock; after it, the effect must not be sent
    follower: "Attempt | None" = None  # next under the ordering key; sent if this one succeeds
    overdue: bool = False  # the call goes on after its timeout, because it can't be cancelled
    dropped: bool = False  # given back while an earlier attempt with its key had no outcome yet
    timed_from: float = 0.0  # when the timeout was last restarted
    # A job's steps that are running now. While there are any, a timeout does not cancel the call,
    # since that would leave them unknown.
    spared_steps: Sized = ()

    def restart_timeout(self) -> None:
        """Restart the call's timeout from now, so that a wait for a connection does not count."""
        self.timed_from = clock()

    def may_start(self) -> bool:
        """Return whether the effect may still be sent. Call this after any wait, before sending.

        The answer is False once the claim's lease could have lapsed, or after `start_by`: the time
        at which the effect expires, or at which a resend stops being safe under the contract.
        """
        now = clock()
        return now < self.claim.good_until and now < self.start_by

    def with_followers(self) -> Iterator["Attempt"]:
        """Yield this attempt, and then those that wait behind it under the same ordering key."""
        attempt: Attempt | None = self
        while attempt is not None:
            yield attempt
            attempt = attempt.follower

    def stop(self, report: OnOutcome, outcome: Outcome = GIVEN_BACK) -> None:
        """End this attempt without success, by passing it to `report` with `outcome`.

        The attempts waiting behind it with the same ordering key are reported as given back,
        unsent.
        """
        self.drop_followers(report)
        report([self], outcome)

    def drop_followers(self, report: OnOutcome) -> None:
        """Give back, unsent, the attempts that wait behind this one under its ordering key."""
        if self.follower is not None:
            followers, self.follower = list(self.follower.with_followers()), None
            for attempt in followers:
                attempt.dropped = True
            report(followers, GIVEN_BACK)


def not_sent(problem: object, ending: Ending = Ending.NOT_APPLIED) -> Outcome:
    """Return the outcome of an attempt that `problem` stopped before it reached the provider."""
    return Outcome(ending, f"Nothing was sent: {problem}", sent=False)


def plan(claim: Claim, effects: Sequence[Effect]) -> list[Attempt]:
    """Make an attempt for each claimed effect, and return the attempts that may start now.

    Only the first attempt of each ordering key is returned. Later attempts with that key are
    chained behind it, in order, through `Attempt.follower`.
    """
    attempts = [
        Attempt(effect, claim)
        if effect.status is NEW and effect.expiry is None and effect.key
        else Attempt(effect, claim, _start_by(effect, claim))
        for effect in effects
    ]
    if effects[0].ordering_key is None:
        return attempts
    heads = []
    last: dict[str | None, Attempt] = {}
    for attempt in attempts:
        key = attempt.effect.ordering_key
        if key in last:
            last[key].follower = attempt
        else:
            heads.append(attempt)
        last[key] = attempt
    return heads


def _start_by(effect: Effect, claim: Claim) -> float:
    if effect.pruned:  # it was erased between the claim's commit and the reading of its payload
        return 0.0
    deadline = rules.start_by(effect.status, claim.contract, effect.expiry and effect.expiry / 1e6)
    return claim.on_own_clock(deadline)
