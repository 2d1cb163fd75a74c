"""Works out each effect's outcome when a Python destination sends a whole batch in one call."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from outbox.model.effects import Effect
from outbox.model.outcomes import APPLIED
from outbox.model.states import Ending, Outcome
from relay.destinations.batch import Batch

_FIX = "Return a list with a result, None or an exception for each effect, in the order given."


def outcome_of_raise(outcome: Outcome, count: int) -> Outcome:
    """Return the outcome for a batch of `count` effects whose function raised an exception.

    `outcome` is what that exception means for a single effect. A larger batch is always unknown,
    since the function may have applied some of its effects before it raised.
    """
    if count == 1:
        return outcome
    detail = outcome.detail
    if outcome.ending is not Ending.UNKNOWN:
        detail += (
            f". It was raised for {count} effects, of which some may have been applied. If none "
            "was, catch it and return [error] * len(effects)."
        )
    return Outcome(Ending.UNKNOWN, detail, retry_after=outcome.retry_after, wait=outcome.wait)


def outcomes_of_list(
    returned: object,
    given: Sequence[Effect],
    batch: Batch,
    outcome_of_error: Callable[[BaseException], Outcome],
) -> list[Outcome]:
    """Turn `returned`, the list that the user's function returned, into one outcome per effect.

    `given` is the list of effects that the function was called with. If the returned items can't be
    matched with the effects for certain, every outcome is unknown.
    """
    count = len(batch.attempts)
    if not isinstance(returned, list | tuple):
        kind = "None" if returned is None else f"a {type(returned).__name__}"
        return [_unknown(f"the function returned {kind}")] * count
    if len(returned) != count:
        return [
            _unknown(f"the function returned {len(returned)} items for {count} effects")
        ] * count
    if all(item is None for item in returned):
        return [APPLIED] * count
    if len(given) == count and any(
        effect is not attempt.effect for effect, attempt in zip(given, batch.attempts, strict=True)
    ):
        return [_unknown("the function reordered its list of effects")] * count

    def outcome_of(item: object) -> Outcome:
        if item is None:
            return APPLIED
        if isinstance(item, BaseException):
            return outcome_of_error(item)
        if isinstance(item, type) and issubclass(item, BaseException):
            return _unknown(f"the function gave the class {item.__name__}, not an instance of it")
        if type(item) not in (dict, str, int) and _is_unfinished(item):
            return _unknown(f"the function gave a {type(item).__name__}, and not its result")
        return Outcome(Ending.APPLIED, result=item)

    return [outcome_of(item) for item in returned]


def _is_unfinished(item: object) -> bool:
    is_generator = inspect.isgenerator(item) or inspect.isasyncgen(item)
    return is_generator or inspect.isawaitable(item) or isinstance(item, Future)


def _unknown(problem: str) -> Outcome:
    return Outcome(Ending.UNKNOWN, f"{problem}. {_FIX}")
