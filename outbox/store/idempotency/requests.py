"""Statements for HTTP requests that are recorded in the application's own transaction."""

from typing import NamedTuple

from outbox.common.generators import drive
from outbox.db.dialects import Capability
from outbox.db.keyring import keyring
from outbox.db.sql import BEGIN, BEGIN_READ, COMMIT, Program, Rows, Sql, Step, T
from outbox.model.claims import Claim
from outbox.store.delivery.inserts import Origin
from outbox.store.delivery.owed_handlers import owe_successes
from outbox.store.idempotency.calls import NewCall, call_columns

_TRY_LOCK = Sql("{requests.try_lock}")  # returns a row if another transaction has the lock
_SURVEY = Sql("""SELECT EXISTS (SELECT 1 FROM {effects} WHERE id = :id),
    EXISTS (SELECT 1 FROM {destinations} WHERE name = :destination AND paused),
    EXISTS (SELECT 1 FROM {restores} WHERE is_open)""")
# Django prepares no statements, and this is far quicker to plan than a claim and its outcome.
_ADD_SUCCEEDED = Sql(
    f"""WITH added AS (
        INSERT INTO {{effects}} (id, destination, key, fingerprint, payload, is_json, by_caller,
            created_at, due_at, run, run_step, subject)
        SELECT :id, :destination, :key, :fingerprint, :payload, true, true, now, now,
            CAST(:run AS bigint), CAST(:run_step AS bigint), CAST(:subject AS text)
        FROM (SELECT {{now}} AS now, {{durably}}) AS clock
        ON CONFLICT (id) DO NOTHING RETURNING seq, created_at
    ), owed AS ({owe_successes("SELECT seq FROM added")})
    INSERT INTO {{standings}}
        (seq, state, changed_at, result, destination, claim, claimed_at, holder)
    SELECT seq, 'succeeded', created_at, :result, :destination, :token, created_at, :holder
    FROM added RETURNING 1""",
    Capability.WRITABLE_CTES,
)


class Survey(NamedTuple):
    """What the middleware must know before it runs a request in the application's transaction."""

    is_known: bool  # the ledger has a request with this id
    is_paused: bool
    is_held: bool  # a restore has been declared and is not yet done


def try_lock(id: str) -> Program[bool]:
    """Lock this request id until the transaction ends. Return False if another request has it."""
    return not (yield _TRY_LOCK(id=id))


def survey(destination: str, id: str) -> Program[Survey]:
    """Read whether the request is already stored, and whether a pause or a restore stops it."""
    keyring().require()  # before the view runs, since its reply could not be saved
    [row] = yield _SURVEY(destination=destination, id=id)
    return Survey(*map(bool, row))


def add_succeeded(call: NewCall, claim: Claim, origin: Origin, result: str) -> Program[bool]:
    """Record a new request with its reply. Returns False if the ledger has its id already."""
    given = call_columns(call, origin) | {"token": claim.token, "holder": claim.holder}
    sealed = keyring().seal_text("result", call.id, result)
    return bool((yield _ADD_SUCCEEDED(**given, result=sealed)))


def joined(program: Program[T]) -> Program[T]:
    """Wrap a program to skip its BEGIN and COMMIT, so that it runs in the caller's transaction."""

    def answer(step: Step) -> "Program[Rows]":
        return () if step[0] in (BEGIN, BEGIN_READ, COMMIT) else (yield step)

    return drive(program, answer)
