"""Plays a relay by hand, one store operation at a time, to stage what relays do by accident."""

from dataclasses import replace

from outbox.config.parsing import Duration
from outbox.config.policies import Retry
from outbox.db.sql import COMMIT, read_clock
from outbox.model.claims import Claim
from outbox.model.states import Contract, Outcome
from outbox.store.delivery import claims, ordered_claims, outcomes, tenant_claims
from outbox.store.delivery.claims import ClaimRequest
from outbox.store.delivery.outcomes import AttemptOutcome
from outbox.store.delivery.tenant_claims import Share, TenantRequest
from outbox.store.recovery import lookups
from tests.support.waiting import wait_until

NO_DELAY = Retry(first_delay=Duration(0.0001), max_delay=Duration(0.0001))
INSTANT = 0.001
NOTHING = Contract("here", timeout=INSTANT)
DEDUPES = Contract("here", timeout=INSTANT, dedupes_for=3600)
LOOKUP = Contract("here", timeout=INSTANT, settle=0.0)


def take_any(layout, claim, request):
    """Claim, and like a relay ask again if that only moved effects to their keys' lines."""
    blocked = set()

    def share_of(tenant, was_lagging):
        return Share(0) if tenant in blocked else request.share_of(tenant, was_lagging)

    while True:
        if isinstance(request, TenantRequest):
            taken = yield from tenant_claims.take(claim, replace(request, share_of=share_of))
            blocked.update(taken.blocked)
        else:
            take = (ordered_claims if request.ordered else claims).take
            taken = yield from take(layout, claim, request)
        if taken.effects or taken.wait or not taken.more:
            return taken
        yield COMMIT()


class HandRelay:
    def __init__(self, app, contract, destination="ship"):
        self.app, self.contract, self.destination = app, contract, destination
        self.run = app.box.ledger.run

    def take(self, *, ordered=False, limit=100, max_bytes=2**30, run=100, lease=60.0, behind=()):
        """Returns the claim and the keys of its effects."""
        # SQLite's clock counts milliseconds, and even NO_DELAY must have passed.
        due = self.run(read_clock()) + 0.002
        wait_until(lambda: self.run(read_clock()) > due)
        claim = Claim(self.destination, "by-hand", self.contract, lease, asked_at=0.0)
        request = ClaimRequest(ordered, 0, limit, max_bytes, spread=4, run=run)
        request.behind = [each.token for each in behind]
        taken = self.run(take_any(self.app.box.ledger.layout, claim, request))
        return claim, [effect.key for effect in taken.effects]

    def report(self, claim, key, ending, **outcome):
        reports = [AttemptOutcome(claim, self._effect(key).seq, Outcome(ending, **outcome))]
        self.run(outcomes.record(self.destination, reports, NO_DELAY, self.contract))
        claim.members.pop(reports[0].seq, None)

    def finish_quickly(self, claim, *keys):
        """Report successes the short way. Returns whether that was accepted."""
        done = {self._effect(key).seq: None for key in keys}
        layout = self.app.box.ledger.layout
        accepted = self.run(outcomes.finish_successes(layout, self.destination, {claim: done}))
        for seq in done if accepted else ():
            del claim.members[seq]
        return bool(accepted)

    def lapse(self, claim):
        statement = "UPDATE outbox.claims SET lease_until = claimed_at - 10000 WHERE token = :token"
        self.app.sql(statement, token=claim.token)

    def lose(self, claim):
        self.lapse(claim)
        for lapsed in self.run(outcomes.lapsed_claims()):
            self.run(outcomes.recover(lapsed))

    def ask(self, key):
        """Begin a lookup. Returns the function that records its answer."""
        within = lookups.LookupRound(self.contract, self.run(read_clock()), True, "by-hand")
        effect = self._effect(key)
        return lambda answer: self.run(
            lookups.record(self.destination, [lookups.LookupAnswer(effect, answer)], within)
        )

    def _effect(self, key):
        return self.app.box.get(self.destination, key)
