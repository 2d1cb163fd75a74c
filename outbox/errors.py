"""The errors that Onceward raises, and the two that a destination's code raises to it."""

from outbox.common.durations import DurationLike, parse_retry_after
from outbox.model.effects import Effect
from outbox.model.states import DENIED


class OutboxError(Exception):
    """Base of the errors whose message names a cause and a fix."""


class SettingsError(OutboxError, ValueError):
    """A setting is missing, misspelt or has a wrong value."""


class InvalidIntent(OutboxError, ValueError):
    """An argument can't be stored. Nothing was written."""


class InvalidKey(InvalidIntent):
    """A key is empty, is too long, or would not name the same operation on every run."""


class InvalidPayload(InvalidIntent):
    """A value has no stable JSON form, or is past a limit."""


class PayloadMismatch(OutboxError):
    """The key is taken by an effect with other content. The transaction is still usable."""


class NoTransaction(OutboxError):
    """The connection would commit the write on its own."""


class WrongDatabase(OutboxError):
    """The transaction is on another database than the outbox."""


class DatabaseUnavailable(OutboxError):
    """The database can't be reached, or refused a statement of ours."""


class SchemaError(OutboxError):
    """The tables are missing, or have another version than this code."""


class NamespaceMismatch(SchemaError):
    """The settings and the database disagree about the namespace."""


class EncryptionError(OutboxError):
    """This process lacks an encryption key that it needs, or a stored value fails to decrypt.

    `key_id` names the key. Nothing was sent or changed.
    """

    def __init__(self, message: str, key_id: str) -> None:
        super().__init__(message)
        self.key_id = key_id

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (*self.args, self.key_id)


class EffectNotFound(OutboxError, LookupError):
    """No effect has that destination and key."""


class ActionRefused(OutboxError):
    """An operator's action does not fit the effect as it is now. Nothing changed."""


class StaleRun(OutboxError):
    """This run can't advance its cursor, for example because another run has taken it over."""


class SourceChanged(OutboxError):
    """The cursor's input, such as a topic or a table, was replaced since its position was saved."""


class SchemaMismatch(OutboxError):
    """The cursor's position was saved under another `schema`, the label of its format."""


class CursorBusy(OutboxError):
    """Another run still holds the cursor, and this run did not take it over. Nothing changed."""


class UnsettledEffects(OutboxError):
    """Earlier runs of the cursor left unknown or failed effects. Nothing changed."""


class CursorNotFound(OutboxError, LookupError):
    """No cursor has that name and partition."""


class NoResult(OutboxError):
    """`once` did not call the function, and has no saved result to return in its place.

    `effect` is the call's record in the ledger. `retry_after` is the number of seconds after which
    calling again may succeed with no operator's help, if that is known.
    """

    def __init__(self, message: str, effect: Effect, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.effect, self.retry_after = effect, retry_after

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (*self.args, self.effect, self.retry_after)


class InProgress(NoResult):
    """Another caller is still making the call."""


class OutcomeUnknown(NoResult):
    """The call may have been applied, and its contract does not allow making it again."""


class EffectCancelled(NoResult):
    """An operator has cancelled the call. It was certainly not applied."""


class AwaitingApproval(NoResult):
    """The call has not been made, since it waits for a person. Call again after their decision."""


class ResultUnavailable(NoResult):
    """The call was applied, but its result was not saved, or can't be rebuilt with its type."""


class ResultPruned(ResultUnavailable):
    """The call was applied, and its result has been pruned or erased since."""


class StepMismatch(OutboxError):
    """The job has recorded another step at this position. Nothing ran, and the job is kept."""


class JobErased(OutboxError):
    """The job has been erased, so it makes no further step. Nothing ran."""


class TransactionOpen(OutboxError):
    """The caller holds SQLite's one write lock, so a claim could never commit. Nothing ran."""


class NotApplied(Exception):
    """Raise from a call when nothing happened and a later try may work.

    `retry_after` is the shortest wait before that try: a duration, or a Retry-After header's value.
    """

    retry_after: float | None = None

    def __init__(self, *args: object, retry_after: DurationLike | None = None) -> None:
        super().__init__(*args)
        if retry_after is not None:
            try:
                self.retry_after = parse_retry_after(retry_after)
            except ValueError as error:  # raising that would turn "not applied" into "unknown"
                self.add_note(f"retry_after was ignored: {error}")


class Rejected(Exception):
    """Raise from a call when nothing happened and trying again won't help."""


class WaitTimedOut(OutboxError, Rejected):
    """`job.wait_for` got no signal in time. If this is not caught, a relayed job is `failed`."""


class ApprovalDenied(EffectCancelled, Rejected):
    """A person has denied the call, for `reason`. If not caught, a relayed job is `failed`."""

    def __init__(self, message: str, effect: Effect, retry_after: float | None = None) -> None:
        super().__init__(message, effect, retry_after)
        self.reason = effect.status.error.removeprefix(DENIED)
