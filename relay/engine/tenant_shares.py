"""Decides how many calls each tenant of a destination may have in flight in this relay.

A tenant starts with one call, and gets its whole share after a success. One that keeps failing has
its own circuit breaker opened. Tenants with an open breaker or slow calls are *lagging*: together
they get only part of the concurrency, and they are served after the others.

This does no I/O and reads no clock. Times are seconds on the relay's own clock.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from outbox.model.states import Ending, Outcome
from outbox.store.delivery.tenant_claims import Share
from relay.destinations.attempts import Attempt
from relay.destinations.base import Destination
from relay.engine.breaker import Breaker
from relay.engine.doubt_budget import DoubtBudget, doubt_needs_operator, leaves_doubt
from relay.engine.shared_provider import SharedProvider

_MOST_REMEMBERED = 30_000  # a tenant that is forgotten starts again with one call
_HANGING_AFTER = 0.1  # at the earliest
_SLOW_AFTER = 0.5
_RUN_SECONDS = 0.03  # a quick tenant's effects are claimed this far ahead
_LONGEST_RUN = 500
_PROBES_PER_SECOND = 50  # of all tenants' open breakers together
_LONGEST_WAIT = 30.0  # a wait is stored, and outlives the relay that asked for it
_WAIT_FOR_SHARED_DOUBTS = 5.0  # for a tenant that `SharedProvider.retries_allowed` holds back


@dataclass(slots=True, eq=False)
class _Tenant:
    """What this relay remembers of one tenant's recent calls."""

    name: str
    calls: int = 0
    overdue: int = 0  # of `calls`
    is_trusted: bool = False  # the provider answered its latest call
    is_in_doubt: bool = False  # its latest call's outcome is unknown
    is_failing: bool = False
    took: float = 0.0  # how long its latest call took
    slowness: int = 0  # slow calls in a row, where one that failed counts twice
    hanging_for: float = 0.0  # the age of its oldest call, at the latest `survey`
    run: int = 1  # how many effects to claim for each of its calls
    blocked_until: float = 0.0
    failed_at: float = 0.0
    breaker: Breaker | None = None  # only while it is failing
    budget: DoubtBudget | None = None

    @property
    def is_cut_off(self) -> bool:
        return self.breaker is not None and self.breaker.is_open

    @property
    def is_lagging(self) -> bool:
        return self.slowness >= 2 or self.hanging_for > _SLOW_AFTER or self.is_cut_off


@dataclass(slots=True, eq=False)
class _Run:
    """Attempts of one tenant that are sent one after the other, and so count as one call."""

    tenant: _Tenant
    left: int
    since: float  # when its current attempt began
    is_probe: bool  # of the tenant's breaker
    is_shared_probe: bool  # see `SharedProvider.retries_allowed`
    is_overdue: bool = False


class TenantShares:
    """Tracks each tenant's calls and failures, to decide how many more calls it may start."""

    def __init__(self, destination: Destination, claims_ahead: bool) -> None:
        self._destination, self._claims_ahead = destination, claims_ahead
        self._per_call = destination.effects_per_call
        self._share = destination.calls_per_tenant * self._per_call
        self._usual_call = 0.0  # a moving average of the successful calls that were not slow
        self._may_hang = 0
        self._doubt_is_costly = doubt_needs_operator(destination.terms)
        self._shared = None
        if destination.has_one_provider and not destination.has_endpoints:
            self._shared = SharedProvider(destination, self._doubt_is_costly)
        self._tenants: OrderedDict[str, _Tenant] = OrderedDict()  # least recently served first
        self._run_of: dict[int, _Run] = {}  # by the id() of each attempt
        self.runs: set[_Run] = set()
        self.cut_off = 0  # how many tenants have an open breaker
        self.recovered: set[str] = set()  # no longer lagging, which the database has yet to learn
        self._blocked: set[_Tenant] = set()
        self._now = 0.0
        self._retries_allowed: int | None = None  # in the claim under way

    @property
    def hanging_after(self) -> float:
        """The seconds after which a call is unusually slow, and should make room for others."""
        return min(max(2 * self._usual_call, _HANGING_AFTER), _SLOW_AFTER)

    def may_hang(self, now: float, hanging: int) -> int:
        """Return how many slow calls may run in addition to `concurrency`.

        `hanging` is how many do so now.
        """
        most = self._destination.spare_calls
        self._may_hang = self._shared.may_hang(now, hanging, most) if self._shared else most
        return self._may_hang

    @property
    def needs_health_check(self) -> bool:
        """Whether so many tenants fail or hang that the provider which they share may be down."""
        starts = (run.since for run in self.runs)
        return self._shared is not None and self._shared.needs_health_check(starts)

    def note_health_check(self, began: float) -> None:
        if self._shared:
            self._shared.note_up(began)

    def survey(self, now: float, is_probe: bool) -> tuple[int, int]:
        """Measure the running calls' ages for `share_of`. Call this before each claim.

        Return two numbers: the tenants that have calls running or were passed to `block`, and the
        further calls that lagging tenants may start. `is_probe` says that the claim is for a probe
        of the destination's open breaker.
        """
        busy = {run.tenant for run in self.runs}
        for tenant in busy:
            tenant.hanging_for = 0.0
        for run in self.runs:
            run.tenant.hanging_for = max(run.tenant.hanging_for, now - run.since)
        lagging = sum(tenant.calls - tenant.overdue for tenant in busy if tenant.is_lagging)
        self._blocked = {tenant for tenant in self._blocked if tenant.blocked_until > now}
        self._now, self._retries_allowed = now, None
        if self._shared and not is_probe:
            at_risk = sum(tenant.calls - tenant.overdue for tenant in busy if tenant.is_in_doubt)
            self._retries_allowed = self._shared.retries_allowed(now, at_risk)
        most_lagging = max((3 * self._destination.max_in_flight + self._may_hang) // 4, 1)
        return len(busy | self._blocked), max(most_lagging - lagging, 0)

    def share_of(self, name: str, was_lagging: bool) -> Share:
        """Return how many calls the current claim may start for the tenant `name`.

        The `Share` also has the number of effects for each call, or how long the tenant must wait.
        `was_lagging` is the database's record, used for a tenant that this relay doesn't remember.
        On SQLite, another thread calls this.
        """
        if (tenant := self._tenants.get(name)) is None:
            return Share(self._per_call, is_lagging=was_lagging)
        now, lags, breaker, budget = self._now, tenant.is_lagging, tenant.breaker, tenant.budget
        most, wait = self._share if tenant.is_trusted else self._per_call, 0.0
        if breaker and breaker.is_open:
            in_turn = tenant.failed_at + self.cut_off / _PROBES_PER_SECOND
            most, wait = 1, max(breaker.next_probe, in_turn) - now
        elif tenant.slowness == 1 or tenant.hanging_for > max(self.hanging_after, 3 * tenant.took):
            most = min(most, self._per_call)  # it may be about to lag
        if budget and (tokens := budget.available(now)) < most:
            most, wait = tokens, max(wait, 0.0 if tokens else budget.seconds_to_next_token())
        if tenant.is_in_doubt and self._retries_allowed is not None:
            if self._retries_allowed <= 0:
                wait = max(wait, _WAIT_FOR_SHARED_DOUBTS)
            elif wait <= 0 and not tenant.calls:
                self._retries_allowed -= 1
        if wait > 0:
            return Share(0, wait=min(wait, _LONGEST_WAIT), is_lagging=lags)
        calls = min(most + tenant.overdue, self._share) - tenant.calls
        return Share(0 if now < tenant.blocked_until else calls, tenant.run, is_lagging=lags)

    def block(self, names: Sequence[str], until: float) -> None:
        """Give these tenants no calls until the time `until`, or until `unblock` is called.

        Other claims hold all of their due ordering keys, so a claim would find nothing to take.
        """
        for name in names:
            self._blocked.add(tenant := self._remember(name))
            tenant.blocked_until = until

    def unblock(self) -> None:
        for tenant in self._blocked:
            tenant.blocked_until = 0.0

    def note_started(self, heads: Sequence[Attempt], now: float) -> None:
        """Count a call for each attempt, until it and its followers have their outcomes."""
        for head in heads:
            tenant = self._remember(head.effect.tenant or "")
            attempts = list(map(id, head.with_followers()))
            is_probe = tenant.is_in_doubt and self._shared is not None and self._shared.is_probing
            self.runs.add(run := _Run(tenant, len(attempts), now, tenant.is_cut_off, is_probe))
            self._run_of |= dict.fromkeys(attempts, run)
            tenant.calls += 1

    def note_outcome(self, attempt: Attempt, outcome: Outcome, now: float) -> bool:
        """Update the tenant's calls, speed and breaker with an attempt's outcome.

        Return whether the outcome, if it is a failure, counts against the whole destination. It
        does if the effect has no tenant, or if tenants' failures have used up the allowance that
        they share in `SharedProvider`.
        """
        ending = outcome.ending
        if (run := self._run_of.get(id(attempt))) is None:
            return True
        tenant, took = run.tenant, now - run.since
        was_lagging, was_cut_off, is_shared = tenant.is_lagging, tenant.is_cut_off, False
        if ending is Ending.APPLIED or outcome.suspended or is_answer(outcome):
            self._note_success(tenant, now, took)
            run.since = now
        elif ending is not Ending.GIVEN_BACK and outcome.wait is None:
            is_shared = self._note_failure(run, attempt, outcome, now)
        if ending is Ending.OVERDUE:
            tenant.overdue += not run.is_overdue
            run.is_overdue = True
        else:
            del self._run_of[id(attempt)]
            run.left -= 1
            if not run.left:
                self.runs.remove(run)
                tenant.calls, tenant.overdue = tenant.calls - 1, tenant.overdue - run.is_overdue
                tenant.hanging_for = 0.0
        self.cut_off += tenant.is_cut_off - was_cut_off
        if was_lagging and not tenant.is_lagging:
            self.recovered.add(tenant.name)
        return is_shared

    def is_cut_off(self, name: str | None) -> bool:
        """Whether the tenant's breaker is open."""
        return (tenant := self._tenants.get(name or "")) is not None and tenant.is_cut_off

    def _note_success(self, tenant: _Tenant, now: float, took: float) -> None:
        tenant.is_trusted, tenant.is_failing, tenant.is_in_doubt = True, False, False
        tenant.breaker = None
        tenant.took, tenant.slowness = took, (tenant.slowness + 1) * (took > _SLOW_AFTER)
        if not tenant.slowness:
            self._usual_call += (took - self._usual_call) / 16
        if self._claims_ahead:  # this can double with each run that succeeds
            tenant.run = max(
                min(tenant.run + 1, int(_RUN_SECONDS / (took + 1e-5)), _LONGEST_RUN), 1
            )
        if self._shared:
            self._shared.note_success(now - took, now)
        if tenant.budget:
            tenant.budget.note_success(now)
            tenant.budget = None if tenant.budget.is_full else tenant.budget

    def _note_failure(self, run: _Run, attempt: Attempt, outcome: Outcome, now: float) -> bool:
        destination, tenant, took = self._destination, run.tenant, now - run.since
        settings, is_doubt = destination.settings, leaves_doubt(outcome)
        if is_doubt and not destination.has_one_provider:
            self._note_success(tenant, now, took)  # the call ran, and says nothing of the others
            return False
        if tenant.breaker is None:
            tenant.breaker = Breaker(
                settings.breaker_after, settings.retry, destination.terms, False
            )
        tenant.breaker.failed(attempt.effect, outcome, now, run.is_probe)
        was_failing, tenant.is_failing, tenant.is_trusted = tenant.is_failing, True, False
        tenant.is_in_doubt, tenant.failed_at, tenant.run = is_doubt, now, 1
        tenant.took, tenant.slowness = took, 2 * (took > min(_SLOW_AFTER, settings.timeout / 2))
        if run.is_overdue:  # it was counted when it passed its timeout
            return False
        if is_doubt and self._doubt_is_costly:
            tenant.budget = tenant.budget or DoubtBudget(self._share)
            tenant.budget.spend(now)
        return self._shared is not None and self._shared.note_failure(
            attempt.effect, outcome, now, not was_failing, run.is_shared_probe
        )

    def _remember(self, name: str) -> _Tenant:
        tenants = self._tenants
        if (tenant := tenants.get(name)) is not None:
            tenants.move_to_end(name)
            return tenant
        if len(tenants) >= _MOST_REMEMBERED:
            idle = next((each for each in tenants.values() if not each.calls), None)
            self.cut_off -= tenants.pop(idle.name).is_cut_off if idle else 0
        tenants[name] = tenant = _Tenant(name)
        return tenant


def is_answer(outcome: Outcome) -> bool:
    """Whether the provider itself rejected the effect, which shows that the provider is up."""
    return outcome.ending is Ending.REJECTED and outcome.sent and not outcome.no_route
