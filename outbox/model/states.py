"""An effect's states, and its status: all that is known about it, which is stored as JSON."""

from enum import StrEnum
from typing import Any

from msgspec import Struct, field

FOREVER = 1e18  # seconds; JSON has no infinity
DENIED = "denied: "  # the start of a denied effect's error, which goes on with the person's reason


class State(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"


# In these states an effect frees its ordering key. A failed one holds it until an operator acts.
CLOSED = frozenset({State.SUCCEEDED, State.CANCELLED, State.ABANDONED})


class Ending(StrEnum):
    """How an attempt ended."""

    APPLIED = "applied"
    NOT_APPLIED = "not_applied"
    REJECTED = "rejected"
    UNKNOWN = "unknown"
    OVERDUE = "overdue"  # past its timeout and still running; a real ending follows
    GIVEN_BACK = "given_back"  # claimed but never started, so no attempt at all


AWAITING_APPROVAL = "awaiting approval"  # a `Wait` treats this as a state of its own


class Wait(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Marks an effect as waiting for an inner `once` call, which the effect's function has made.

    `seq` is the inner call's seq. `state` is the state that kept the call from returning a result,
    such as unknown or running elsewhere. Another attempt at the effect would stop at the same call,
    so none is made until that state changes or `until` passes. If the call is a job's step that
    sleeps or waits, the step's deadline or signal also ends the wait.
    """

    seq: int
    state: str  # a State, or AWAITING_APPROVAL
    until: float | None = None  # when to try again even if the call's state has not changed


class Outcome(Struct, frozen=True):
    """What a sender reports about one attempt.

    `result` is anything with a JSON form. `sent=False` says that the request never reached the
    provider, so this attempt does not start the contract's `dedupes_for` period. `no_route=True`
    marks a rejection that may be the destination's fault and not the effect's, such as a 404 from a
    wrong URL. Many of those in a row open the destination's circuit breaker.
    """

    ending: Ending
    detail: str = ""
    result: Any = None
    retry_after: float | None = None
    sent: bool = True
    wait: Wait | None = None  # with UNKNOWN or `suspended`; waiting spends no retry budget
    no_route: bool = False
    raised: str = ""  # "module:Class" of the undeclared exception that made it UNKNOWN
    # Only with GIVEN_BACK: a function that is harmless to repeat ran, and was left to be resumed.
    suspended: bool = False
    cancels: bool = False  # only with REJECTED: no retry could help, so it is cancelled, not failed


class StopReason(StrEnum):
    """Why an effect is not to be sent again."""

    REJECTED = "rejected"
    SPENT = "spent"  # the retry budget is used up
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Approval(StrEnum):
    """What a person has decided about an effect that needs approval."""

    AWAITED = "awaited"
    GRANTED = "granted"
    DENIED = "denied"


class Contract(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the provider promises about repeats and lookups, with an attempt's target and timeout.

    `target` is a hash of where the effect is sent, since a promise holds only for that place. Times
    are in seconds.
    """

    target: str
    timeout: float
    dedupes_for: float | None = None
    settle: float | None = None
    # On Kafka, the sender's transactional id, by which a lookup can shut that sender out. On NATS,
    # what shows whether the server still remembers the message ids that it was sent.
    fence: str = ""
    checks_revision: bool = False  # see `revisions.py`


class Doubt(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An attempt that may have applied the effect."""

    claim: int | None  # None once the attempt has reported: nothing more will come from it
    began: float
    ended: float
    contract: Contract = field(name="terms")  # "terms" is its name in the stored JSON
    living: bool = False  # the call is known to be still running
    restore: int = 0  # the restore that may have erased the attempt
    replay: bool = False  # the erased attempt was of an earlier effect with the same id


class EffectStatus(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that is known about an effect's delivery, except whether a claim holds it now."""

    state: State = State.PENDING
    attempts: int = 0
    due_at: float | None = None  # None means the due time that it was enqueued with
    doubts: tuple[Doubt, ...] = ()
    stop: StopReason | None = None
    first_sent_at: float | None = None
    retrying_since: float | None = None
    attempts_forgiven: int = 0  # attempts that no longer count against the retry budget
    applied_by: int | None = None  # the claim whose attempt reported success
    duplicated: bool = False
    raised: str = ""  # as in the latest attempt's Outcome
    error: str = ""  # of the latest attempt
    wait: Wait | None = None  # while this is set, the effect is not due
    lookup_note: str = ""  # why the latest lookup settled nothing
    lost_claims: int = 0  # the latest attempts in a row that ended with no report, as in a crash
    approval: Approval | None = None  # None if the effect needs none

    @property
    def awaits_approval(self) -> bool:
        """Whether the effect is pending, but may not be sent until a person approves it."""
        return self.approval is Approval.AWAITED and self.state is State.PENDING

    @property
    def is_untried(self) -> bool:
        """Whether nothing has happened to the effect, except perhaps its approval."""
        if self.approval is None:
            return self == NEW
        return not (self.attempts or self.doubts or self.first_sent_at)


NEW = EffectStatus()
