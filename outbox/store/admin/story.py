"""Reads all that `outbox show` and the dashboard tell about one effect, including its history."""

from datetime import datetime

from msgspec import Struct

from outbox.db.sql import BEGIN_READ, Program, Sql, read_clock
from outbox.model.effects import Effect, moment
from outbox.model.states import CLOSED, State
from outbox.store.admin import pauses
from outbox.store.admin.decisions import shown_fingerprint
from outbox.store.cursors.effects import Provenance, provenance
from outbox.store.delivery import intake
from outbox.store.delivery.reading import Summary, load_effects, summaries
from outbox.store.delivery.rows import STATUS_JOIN, StoredClaim, read_claims
from outbox.store.delivery.sealing import open_words
from outbox.store.delivery.tenant_queues import held_name, queue_name
from outbox.store.handlers.admin import HandlerRun, is_handled_failure, runs_of

_FIND = Sql(f"""SELECT e.seq, e.destination, e.due_at, e.by_caller, s.check_at, e.fingerprint
    FROM {{effects}} e {STATUS_JOIN} WHERE e.id = :id""")
_EVENTS = Sql("""SELECT at, kind, attempt, began_at, state_before, state_after, actor, detail
    FROM {events} WHERE seq = :seq ORDER BY n""")
# A success at the first attempt writes no event, so one is made up from the effect's status.
_FIRST_SUCCESS = Sql(f"""
    SELECT s.changed_at, 'applied', 1, s.claimed_at, 'running', 'succeeded', s.holder, ''
    FROM {{effects}} e {STATUS_JOIN} WHERE e.seq = :seq AND s.claim IS NOT NULL""")


class Event(Struct, frozen=True):
    """One entry in an effect's history."""

    at: datetime
    kind: str
    attempt: int
    began_at: datetime | None
    state_before: State
    state_after: State
    actor: str
    detail: str


class OpenClaim(Struct, frozen=True):
    """The claim of an attempt whose outcome is not in the effect's history yet."""

    began_at: datetime
    holder: str
    lapsed: bool


class Story(Struct, frozen=True):
    """An effect with its history, and the facts that `explain` needs to account for its state."""

    effect: Effect
    history: list[Event]
    now: float
    due_at: float
    held_by: Effect | None  # the head of its ordering key, if that is another effect
    summary: Summary
    by_caller: bool  # a caller of `once` sends it, and no relay does
    check_at: float | None  # when a lookup is next due
    pause: pauses.Pause | None
    claim: OpenClaim | None
    made_by: Provenance | None = None  # the cursor run that enqueued it
    withheld: str = ""  # why a restore or a copied database keeps its destination from sending
    handlers: list[HandlerRun] = []
    is_handled: bool = False  # it has failed, and `on_failed` deals with that
    fingerprint: str = ""  # of the content that `effect` has, for an approval to name


def read_story(id: str) -> Program[Story | None]:
    """Read the story of the effect with this id, or return None if there is no such effect."""
    yield BEGIN_READ()
    if not (found := (yield _FIND(id=id))):
        return None
    [(seq, destination, enqueued_due, by_caller, check_at, fingerprint)] = found
    [effect] = yield from load_effects(destination, [seq])
    [summary] = yield from summaries(destination, [seq])
    first = () if summary.pruned else (yield _FIRST_SUCCESS(seq=seq))
    history = []
    for at, kind, n, began, before, after, actor, detail in [*first, *(yield _EVENTS(seq=seq))]:
        attempt = moment(at / 1e6), kind, n, began and moment(began / 1e6)
        detail = open_words("detail", effect.id_text, detail)
        history.append(Event(*attempt, State(before), State(after), actor, detail))
    held_by = open_claim = None
    claims = yield from read_claims(destination)
    if effect.ordering_key is not None and effect.state is State.PENDING:
        held_by = yield from _holding_back(effect, effect.ordering_key, claims)
    now = yield from read_clock()
    for claim in claims:
        if seq in claim.members and (effect.state is State.RUNNING or claim.lease_until < now):
            open_claim = OpenClaim(moment(claim.claimed_at), claim.holder, claim.lease_until < now)
    return Story(
        effect,
        history,
        now=now,
        due_at=effect.status.due_at or enqueued_due / 1e6,
        held_by=held_by,
        summary=summary,
        by_caller=bool(by_caller),
        check_at=check_at and check_at / 1e6,
        pause=(yield from pauses.holding(destination, effect.tenant)),
        claim=open_claim,
        made_by=(yield from provenance(id)) if summary.run else None,
        handlers=(yield from runs_of(seq, effect.id_text)),
        is_handled=(yield from is_handled_failure(destination, seq)),
        fingerprint=shown_fingerprint(id, fingerprint),
    )


def _holding_back(effect: Effect, key: str, claims: list[StoredClaim]) -> Program[Effect | None]:
    """Return the earlier effect that `effect` waits behind, or None if it is first.

    That is the first open effect with the ordering key `key`.
    """
    held = held_name(effect.tenant, key)
    seqs = [seq for claim in claims for seq, its_key in claim.members.items() if its_key == held]
    claimed = yield from load_effects(effect.destination, seqs)
    still_open = [each.seq for each in claimed if each.state not in CLOSED]
    queue = queue_name(effect.destination, effect.tenant)
    head = yield from intake.head_of(queue, key, effect.seq, still_open)
    return None if head == effect.seq else (yield from load_effects(effect.destination, [head]))[0]
