"""A claimed effect on its way to being sent."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from outbox.common.clock import clock
from outbox.model import rules
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.states import FOREVER, NEW


class Attempt(Struct, gc=False):
    effect: Effect
    claim: Claim
    start_by: float = FOREVER
    follower: "Attempt | None" = None  # the next of its ordering key, sent only after a success
    overdue: bool = False
    timed_from: float = 0.0

    def restart_timeout(self) -> None:
        """For a destination that had to wait for a connection before it could send anything."""
        self.timed_from = clock()

    def may_start(self) -> bool:
        """False once the lease could have lapsed, or the effect's time to be sent has passed."""
        now = clock()
        return now < self.claim.good_until and now < self.start_by

    def with_followers(self) -> Iterator["Attempt"]:
        attempt: Attempt | None = self
        while attempt is not None:
            yield attempt
            attempt = attempt.follower


def plan(claim: Claim, effects: Sequence[Effect]) -> list[Attempt]:
    """The attempts that may start now."""
    attempts = [
        Attempt(effect, claim)
        if effect.status is NEW and effect.expiry is None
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
    deadline = rules.start_by(effect.status, claim.contract, effect.expiry and effect.expiry / 1e6)
    return claim.on_own_clock(deadline)
