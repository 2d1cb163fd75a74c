"""Claims and records `once` calls. These effects are never queued: their caller sends them."""

from typing import Any, NamedTuple

from outbox.db.dialects import Capability
from outbox.db.keyring import keyring
from outbox.db.sql import BEGIN, COMMIT, Layout, Program, Sql, has_stepped, micros, steady_time
from outbox.errors import OutboxError
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.states import FOREVER, Outcome, State
from outbox.store.delivery import claims, content, outcomes
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.claims import IS_OPEN_FOR_TENANT, claim_columns
from outbox.store.delivery.inserts import Origin
from outbox.store.delivery.marks import MARK_CLAIM
from outbox.store.delivery.owed_handlers import owe_successes
from outbox.store.delivery.rows import EFFECT_COLUMNS, STATUS_JOIN, read_status
from outbox.store.delivery.sealing import open_effect, open_fingerprint, seal_call
from outbox.store.idempotency.asking import ask_again


class ClaimRefused(OutboxError):
    """Raised when a caller may not claim now, as during a pause. See `claims.is_open`."""


class StepPosition(NamedTuple):
    """A numbered slot in a job or an agent's turn. The first call to use the slot keeps it.

    `job` is the id of the job or the turn. `is_step` is false for an agent's tool call.
    """

    job: str
    number: int
    is_step: bool
    repeatable: bool = False
    is_likely_free: bool = False  # so it is worth claiming without reading first


class NewCall(NamedTuple):
    """The values that are stored when a wrapped call's effect is first added to the ledger."""

    id: str
    destination: str
    key: str
    fingerprint: bytes
    payload: bytes
    position: StepPosition | None
    tenant: str | None = None
    subject: str | None = None
    needs_approval: bool = False


class CallSnapshot(NamedTuple):
    """A wrapped call's effect and its status, as read from the database at the time `now`.

    Times are seconds on the database's clock. `by_caller` is false if the effect was enqueued for a
    relay. `rejection` is the JSON of the exception that failed the call.
    """

    effect: Effect
    fingerprint: bytes
    by_caller: bool
    changed_at: float
    check_at: float | None
    lease_until: float | None
    rejection: str | None
    now: float

    @property
    def is_lapsed(self) -> bool:
        return self.lease_until is not None and self.lease_until < self.now

    @property
    def due_in(self) -> float:
        return max(0.0, (self.effect.status.due_at or 0.0) - self.now)

    @property
    def is_free(self) -> bool:
        """Whether the effect is pending and due, so that a caller may claim it."""
        return self.effect.state is State.PENDING and not (
            self.due_in or self.effect.awaits_approval
        )


class FirstClaimResult(NamedTuple):
    """The result of `find_or_claim`. `seen` is the call's effect, whether found or just added.

    `taken_by` is set if the call's step position is already in use. If both `seen` and `taken_by`
    are None, the caller must call `find_or_claim` again. That happens if another caller wrote
    first, the clock jumped, or the effect was added to await approval.
    """

    seen: CallSnapshot | None
    taken_by: str | None = None  # the destination of the call that already has this step position
    had_mismatch: bool = False  # an earlier run recorded a mismatch at this step position


class _NoRetryBudget:
    """A retry policy with no delay and no limit, since the caller decides when to try again."""

    def delay_after(self, failures: int) -> float:
        return 0.0

    def is_spent(self, failures: int, retrying_for: float) -> bool:
        return False


_NO_BUDGET = _NoRetryBudget()

# The CASEs skip claims and rejections for a success, so replaying one takes two index probes.
SNAPSHOT_COLUMNS = f"""{EFFECT_COLUMNS}, s.standing, s.claim, s.result, e.tenant, e.subject,
        e.fingerprint, e.by_caller, coalesce(s.changed_at, e.created_at), s.check_at,
        CASE WHEN coalesce(s.state, '') <> 'succeeded' THEN (
            SELECT max(lease_until) FROM {{claims}}
            WHERE destination = e.destination AND seqs = '[' || e.seq || ']'
        ) END,
        CASE WHEN s.state = 'failed' THEN (SELECT error FROM {{rejections}} WHERE seq = e.seq) END
"""
_SNAPSHOT = f"SELECT {SNAPSHOT_COLUMNS} FROM {{effects}} e"
_FIND = Sql(f"SELECT {{now}}, found.* FROM ({_SNAPSHOT} {STATUS_JOIN} WHERE e.id = :id) AS found")
# This skips the table `successes`, which only has relays' effects. A caller refuses such an effect
# whatever its status.
_FOUND = f"""{_SNAPSHOT}
    {{left_probe: {{standings}} s; s.destination = e.destination AND s.seq = e.seq}}
    WHERE e.id = :id"""
_FIND_CALL = Sql(f"SELECT {{now}}, found.* FROM ({_FOUND}) AS found")
ERASED_JOB = ""  # `taken_by` for each free step position of an erased job, so that none is used
_AT_POSITION = "FROM {places} WHERE job = :job AND number = :number"
_TAKEN_BY = f"""SELECT destination, mismatch IS NOT NULL AS had_mismatch {_AT_POSITION}
    UNION ALL SELECT '{ERASED_JOB}', false
    WHERE {content.job_is_erased(":job")} AND NOT EXISTS (SELECT 1 {_AT_POSITION})"""
_ADD_POSITION = "INSERT INTO {places} (job, number, is_step, repeatable, effect, destination)"
_ADD_EFFECT = """INSERT INTO {effects}
    (id, destination, key, fingerprint, payload, is_json, by_caller, created_at, due_at,
        run, run_step, tenant, subject, needs_approval)"""
# Needs a FROM clause with the column `now`, and then `_IF_NEW`.
_ADD_EFFECT_AT_NOW = f"""{_ADD_EFFECT}
    SELECT :id, :destination, :key, :fingerprint, :payload, true, true, now, now,
        CAST(:run AS bigint), CAST(:run_step AS bigint),
        CAST(:tenant AS text), CAST(:subject AS text), NULL"""
_IF_NEW = "ON CONFLICT (id) DO NOTHING RETURNING seq, created_at AS now"
_CLAIM_ADDED = f"""claim AS (
        {claims.INSERT_CLAIM}, now, now + :lease, '[' || seq || ']', NULL
        FROM added RETURNING claimed_at
    ), {MARK_CLAIM}"""


def add_step(condition: str) -> str:
    """Return CTEs that add a step's row in `places` and its effect, if the SQL `condition` holds.

    Nothing is added if the step position is in use or the job is erased. If the effect is new, the
    CTE `added` has its `seq` and the time `now`. The first CTE passes that time to the second,
    because PostgreSQL would take longer to set up a join with a CTE that reads the clock.
    """
    return f"""taken AS (
        {_ADD_POSITION} SELECT :job, :number, :is_step, :repeatable, :id, :destination
        WHERE {condition} AND NOT {content.job_is_erased(":job")}
        ON CONFLICT DO NOTHING RETURNING {{now}} AS now, {{durably}}
    ), added AS ({_ADD_EFFECT_AT_NOW} FROM taken {_IF_NEW})"""


def _find_or_claim_sql(positioned: bool) -> Sql:
    """Return one statement that reads the effect or, if there is none, adds it with its claim.

    With `positioned`, the call is a step of a job or a tool call, and also takes its step position.
    """
    is_new = "(SELECT is_open FROM gate)"
    position = f"""taken_by AS ({_TAKEN_BY}), taken AS (
        {_ADD_POSITION} SELECT :job, :number, :is_step, :repeatable, :id, :destination
        WHERE {is_new} AND NOT EXISTS (SELECT FROM taken_by)
        ON CONFLICT DO NOTHING RETURNING 1
    )"""
    no_position = "taken_by AS (SELECT NULL AS destination, false AS had_mismatch)"
    text = f"""WITH clock AS (SELECT {{now}} AS now, {{durably}}), found AS ({_FOUND}),
        gate AS (
            SELECT CASE WHEN NOT EXISTS (SELECT FROM found) THEN {IS_OPEN_FOR_TENANT} END
                AS is_open
        ), {position if positioned else no_position},
        added AS (
            {_ADD_EFFECT_AT_NOW}
            FROM clock WHERE {"EXISTS (SELECT FROM taken)" if positioned else is_new} {_IF_NEW}
        ), {_CLAIM_ADDED}
        SELECT (SELECT seq FROM added), {is_new}, taken_by.*, now, found.*
        FROM clock LEFT JOIN taken_by ON true LEFT JOIN found ON true"""
    return Sql(text, Capability.WRITABLE_CTES)


_FIND_OR_CLAIM = {positioned: _find_or_claim_sql(positioned) for positioned in (False, True)}
# A shorter statement for a step that is probably new. It is quicker than `_FIND_OR_CLAIM`, because
# PostgreSQL sets up every part of a statement on each run, even the parts that find nothing.
_CLAIM_NEW_STEP = Sql(
    f"WITH {add_step(IS_OPEN_FOR_TENANT)}, {_CLAIM_ADDED} SELECT seq, now FROM added",
    Capability.WRITABLE_CTES,
)
READ_TAKEN_BY = Sql(_TAKEN_BY)
TAKE_POSITION = Sql(f"""{_ADD_POSITION}
    VALUES (:job, :number, :is_step, :repeatable, :id, :destination)
    ON CONFLICT DO NOTHING RETURNING 1""")
ADD_NEW_EFFECT = Sql(f"""{_ADD_EFFECT}
    VALUES (:id, :destination, :key, :fingerprint, :payload, true, true, {{now}}, {{now}},
        :run, :run_step, :tenant, :subject, nullif(:needs_approval, false))
    ON CONFLICT (id) DO NOTHING RETURNING seq, created_at""")
# If the claim is gone, or someone else has changed its effect, this matches nothing.
_SUCCEED = Sql(
    f"""WITH ended AS (
        DELETE FROM {{claims}} WHERE token = :token AND NOT disturbed
        RETURNING destination, token, claimed_at, holder
    ), owed AS ({owe_successes("SELECT CAST(:seq AS bigint) AS seq FROM ended")})
    INSERT INTO {{standings}}
        (seq, state, changed_at, result, destination, claim, claimed_at, holder)
    SELECT CAST(:seq AS bigint), 'succeeded', {{now}}, :result, ended.* FROM ended RETURNING 1""",
    Capability.WRITABLE_CTES,
)
_REPLACE_CONTENT = Sql("""UPDATE {effects} SET fingerprint = :fingerprint, payload = :payload
    WHERE seq = :seq AND key <> ''""")
_SAVE_REJECTION = Sql("""INSERT INTO {rejections} (seq, error) VALUES (:seq, :error)
    ON CONFLICT (seq) DO UPDATE SET error = excluded.error""")
_PRUNE_REJECTIONS = Sql("""DELETE FROM {rejections} AS r
    WHERE NOT EXISTS (SELECT 1 FROM {effects} WHERE seq = r.seq AND key <> '') RETURNING 1""")


def find_or_claim(
    layout: Layout, call: NewCall, claim: Claim, origin: Origin
) -> Program[FirstClaimResult]:
    """Read the call's effect or, if there is none, add the effect and claim it in one commit.

    A newly claimed effect is put in `claim`. A call that needs approval is added but not claimed.
    """
    given = call_columns(call, origin)
    if layout.supports(Capability.WRITABLE_CTES) and not call.needs_approval:
        given.update(claim_columns(claim), lease=micros(claim.lease))
        if call.position and call.position.is_likely_free:
            for seq, now in (yield _CLAIM_NEW_STEP(**given)):
                if (yield from has_stepped(now)):
                    yield from steady_time()
                return FirstClaimResult(_claim_new_effect(call, claim, seq, now))
        statement = _FIND_OR_CLAIM[call.position is not None]
        [(seq, is_open, taken_by, had_mismatch, *row)] = yield statement(**given)
        if is_open is False:
            raise ClaimRefused
        if (yield from has_stepped(row[0])):
            yield from steady_time()
            if seq is None:
                return FirstClaimResult(None)
        if seq is not None:
            return FirstClaimResult(_claim_new_effect(call, claim, seq, row[0]))
        return FirstClaimResult(
            None if row[1] is None else read_snapshot(row), taken_by, bool(had_mismatch)
        )

    seen = yield from find(call.id)
    if seen and (yield from has_stepped(micros(seen.now))):
        yield from steady_time()
        return FirstClaimResult(None)
    taken = (yield READ_TAKEN_BY(**given)) if call.position else ()
    if seen or taken:
        return FirstClaimResult(seen, *(taken[0] if taken else ()))
    yield BEGIN()
    yield from _require_open(claim, call.tenant)
    if call.position and not (yield TAKE_POSITION(**given)):
        return FirstClaimResult(None)
    for seq, now in (yield ADD_NEW_EFFECT(**given)):
        yield from has_stepped(now)  # gives the clock watch a reading to compare later ones with
        if call.needs_approval:
            break
        yield from claims.store(claim, {seq: None}, now)
        return FirstClaimResult(_claim_new_effect(call, claim, seq, now))
    return FirstClaimResult(None)


def call_columns(call: NewCall, origin: Origin) -> dict[str, Any]:
    """Return the SQL parameters that add the call's effect and take its step position."""
    given = call._asdict() | origin._asdict() | (call.position._asdict() if call.position else {})
    given |= seal_call(call.id, call.fingerprint, call.payload)
    return given


def find(id: str) -> Program[CallSnapshot | None]:
    """Read the effect with this id and its status. Returns None if there is no such effect."""
    rows = yield _FIND(id=id)
    return read_snapshot(rows[0]) if rows else None


def find_call(id: str) -> Program[CallSnapshot | None]:
    """Read a wrapped call's effect and status. Returns None if there is no such effect.

    Unlike `find`, this skips the table `successes`, which has only effects that relays sent. So
    such an effect may get a wrong status, but a caller refuses it whatever its status.
    """
    rows = yield _FIND_CALL(id=id)
    return read_snapshot(rows[0]) if rows else None


def recover(destination: str, seq: int) -> Program[None]:
    """If the lease on this call has lapsed, record that its attempt has an unknown outcome."""
    change = yield from begin_change(destination, [seq])
    for entry in change.entries.values():
        outcomes.recover_entry(change, entry)
    yield from change.save()


def claim_existing(call: NewCall, seq: int, claim: Claim) -> Program[CallSnapshot | None]:
    """Claim the stored effect `seq` into `claim` if it may be sent now, and return its snapshot.

    If an earlier claim's lease has lapsed, that attempt is first recorded as unknown. `claim` stays
    empty if the effect may not be sent. None means that the caller must read the effect again,
    since it has changed, for example to await approval.
    """
    yield from recover(call.destination, seq)
    seen = yield from find(call.id)
    if seen is None or seen.effect.seq != seq or not seen.is_free:
        return seen
    yield from _require_open(claim, call.tenant)
    effect = seen.effect
    is_other = seen.fingerprint != call.fingerprint
    if is_other and effect.in_doubt and claim.contract.dedupes_for != FOREVER:
        return seen
    # An approval covers only the arguments that the person saw.
    if must_ask := is_other if effect.status.approval else call.needs_approval:
        yield COMMIT()
        why = "called with other arguments" if is_other else "called with `approval`"
        if not (yield from ask_again(effect, why)):
            return None
    if is_other:
        # Store the new arguments, since lookups and operators must see what is really sent.
        yield _REPLACE_CONTENT(seq=seq, **seal_call(call.id, call.fingerprint, call.payload))
        effect.body = call.payload
    if must_ask:
        return None
    yield from claims.store(claim, {seq: None}, micros(seen.now))
    claim.fill({seq: None}, [effect], micros(seen.now))
    effect.state = State.RUNNING
    return seen


def succeed(layout: Layout, claim: Claim, seq: int, result: str | None) -> Program[bool]:
    """Record that a call's first attempt has succeeded, without reading its status first.

    Returns False if the claim is gone or the effect has changed. The caller must then use `report`.
    """
    if layout.supports(Capability.WRITABLE_CTES):
        if (keys := keyring()).is_on:
            result = keys.seal_text("result", claim.ids[seq], result)
        step = _SUCCEED(destination=claim.destination, token=claim.token, seq=seq, result=result)
        return bool((yield step))
    applied = {claim: {seq: result}}
    accepted = yield from outcomes.finish_successes(layout, claim.destination, applied)
    return bool(accepted)


def report(
    effect: Effect, claim: Claim, outcome: Outcome, rejection: str | None = None
) -> Program[CallSnapshot | None]:
    """Record an attempt's outcome, and return the effect as it is afterwards."""
    reports = [outcomes.AttemptOutcome(claim, effect.seq, outcome)]
    yield from outcomes.record(effect.destination, reports, _NO_BUDGET, claim.contract)
    if rejection is not None and not (yield from content.is_removed(effect.id_text)):
        sealed = keyring().seal_text("rejection", effect.id_text, rejection)
        yield _SAVE_REJECTION(seq=effect.seq, error=sealed)
    return (yield from find(effect.id_text))


def give_back_unacknowledged(claim: Claim) -> Program[None]:
    """Undo a claim that may have committed just as the connection failed. Nothing was sent."""
    yield from outcomes.give_back_unacknowledged(claim, _NO_BUDGET)


def prune_rejections() -> Program[int]:
    """Delete the saved errors of pruned effects. Returns how many there were."""
    return len((yield _PRUNE_REJECTIONS()))


def _require_open(claim: Claim, tenant: str | None) -> Program[None]:
    if not (yield from claims.is_open(claim, tenant)):
        raise ClaimRefused


def new_effect(call: NewCall, seq: int, now: int) -> Effect:
    """Build the `Effect` for a call that has just been added. `now` is in microseconds."""
    effect = Effect(
        seq, call.id, call.destination, call.key, call.payload, True, None, None, now, None
    )
    effect.tenant, effect.subject = call.tenant, call.subject
    return effect


def _claim_new_effect(call: NewCall, claim: Claim, seq: int, now: int) -> CallSnapshot:
    effect = new_effect(call, seq, now)
    claim.fill({seq: None}, [effect], now)
    at = now / 1e6
    return CallSnapshot(effect, call.fingerprint, True, at, None, at + claim.lease, None, at)


def read_snapshot(row: Any) -> CallSnapshot:
    """Build a snapshot from a row of the current time and `SNAPSHOT_COLUMNS`."""
    now, *columns, stored, first_claim, result, tenant, subject = row[:-6]
    fingerprint, by_caller, changed_at, check_at, lease_until, rejection = row[-6:]
    effect, status = Effect(*columns), read_status(stored, first_claim)
    effect.body, effect.status, effect.result_json = bytes(effect.body), status, result
    effect.tenant, effect.subject = tenant, subject
    if lease_until is None or status.state is not State.PENDING:
        effect.state = status.state
    times = changed_at / 1e6, check_at and check_at / 1e6, lease_until and lease_until / 1e6
    fingerprint = open_fingerprint(effect.id_text, bytes(fingerprint))
    rejection = keyring().open_text("rejection", effect.id_text, rejection)
    return CallSnapshot(
        open_effect(effect), fingerprint, bool(by_caller), *times, rejection, now / 1e6
    )
