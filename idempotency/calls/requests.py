"""`CallRequest`, which describes one wrapped call, and the checks that refuse unsafe calls."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

from idempotency.calls.flows import Either, Flow
from idempotency.calls.policy import CallPolicy
from idempotency.serialization.arguments import Content
from outbox.db.adapters import django
from outbox.errors import SettingsError, TransactionOpen
from outbox.ledger import Ledger
from outbox.model.keys import effect_id
from outbox.store.idempotency.calls import StepPosition

# A function to call before any wrapped call is claimed. An HTTP request that has no claim yet sets
# it, because the request must be claimed before its view causes a side effect.
before_wrapped_call: ContextVar[Callable[[], None] | None] = ContextVar(
    "outbox_before_wrapped_call", default=None
)


class JobStep(NamedTuple):
    """Says which step of which job a call is, by the job's name and key and the step's number.

    The calls of a `tool` are numbered too, with the agent's turn standing for the job. They have
    `is_step=False`, so that the turn is never reported as a stalled job.
    """

    job: str
    key: str
    number: int
    is_step: bool = True
    repeatable: bool = False
    is_likely_free: bool = False  # no earlier run of the job got this far

    def position(self, ledger: Ledger) -> StepPosition:
        job_id = effect_id(ledger.check(), self.job, self.key)
        return StepPosition(job_id, self.number, self.is_step, self.repeatable, self.is_likely_free)


class CallRequest(NamedTuple):
    """One call that `once`, a job, a tool or the middleware wants made: its name, key and options.

    `content` is the call's arguments in their stored form, with their fingerprint.
    """

    ledger: Ledger
    policy: CallPolicy
    destination: str
    key: str
    content: Content
    step: JobStep | None = None
    tenant: str | None = None
    subject: str | None = None
    approval: bool = False
    is_in_conversation: bool = False  # a tool's call whose key no other conversation shares

    def effect_id(self) -> str:
        return effect_id(self.ledger.check(), self.destination, self.key)

    def __str__(self) -> str:
        return f"{self.destination} {self.key!r}"


def refuse_open_transaction(ledger: Ledger, what: str) -> None:
    """Raise TransactionOpen if the calling code holds SQLite's write lock.

    Our own write would wait for that lock in vain. `what` names that write in the error message.
    """
    if ledger.transactions.holds_write_lock():
        raise TransactionOpen(
            f"{what} must commit on a connection of its own, but this code has a write "
            "transaction open, and SQLite allows one writer. Nothing ran. Commit first, or use "
            "box.enqueue to make the call part of the transaction."
        )


def refuse_real_database(request: CallRequest) -> None:
    """Raise if a Django test makes a wrapped call on the real database, not on the test database.

    The test's result would be saved there, and later returned to real callers.
    """
    if django.tests.is_off_limits(database := request.ledger.database):
        raise SettingsError(
            f"{request} was called in a Django test, but its Outbox is on the real database "
            f"{database}. Nothing ran. Use `relay.django.box`, which follows the test database."
        )


def refuse_atomic_block(request: CallRequest) -> Flow[None]:
    """Raise if the caller is in Django's `atomic()`, whose rollback would not undo the call."""
    if alias := (yield Either(django.open_atomic_block, django.open_atomic_block_async)):
        raise TransactionOpen(
            f"{request} was called inside an atomic block of the database {alias!r}. A rollback "
            "would undo your rows but not the call, and a retry with new ids would make it again. "
            "Nothing ran. Commit first, or use enqueue to make the call part of the transaction. "
            "Under ATOMIC_REQUESTS, mark the view with @transaction.non_atomic_requests."
        )
