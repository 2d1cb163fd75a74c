"""Erases the content of the effects that match a filter, in batches that each commit."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import ClassVar

from outbox.common.batches import slices
from outbox.common.clock import clock
from outbox.db.dialects import Capability
from outbox.db.dialects.sqlite import vacuum
from outbox.errors import ActionRefused
from outbox.ledger import Ledger
from outbox.model.actors import who, why
from outbox.model.erasure import is_erasable
from outbox.model.filters import EVERYTHING, Filter
from outbox.model.states import State
from outbox.operations.batching import by_destination, paced
from outbox.operations.stored_files import delete_unused
from outbox.store.admin import erasure, search
from outbox.store.admin.erasure import ErasureRequest
from outbox.store.delivery.reading import Summary

BATCH = 500
READER_PATIENCE = 5.0  # seconds to wait for SQLite's readers, which keep its log from being emptied
# A call or a handler that was running may add an effect about the subject while we erase.
_MOST_SEARCHES = 5
_NOTE_EVERY = 10.0  # seconds between the notes of progress that tell `outbox status` it is running
# The parts of a filter whose values say nothing about a person, and may be recorded.
_IMPERSONAL = {"destination", "state", "run", "id", "since", "until"}
_IMPERSONAL |= {"changed_since", "changed_until"}


@dataclass
class Erased:
    """What an erasure has done or, in a dry run, would do."""

    not_reached: ClassVar[tuple[str, ...]] = (
        "backups, replicas and copies of the database",
        "PostgreSQL's WAL, and its old row versions until a vacuum reuses their space",
        "Kafka topics and other brokers' queues",
        "what providers were sent",
        "logs, traces, jobs' local folders and your own tables",
    )

    # How many effects each destination had in each state, before they were erased.
    found: dict[str, Counter[State]] = field(default_factory=dict)
    cancelled: int = 0  # certainly not applied, and now never sent
    unknown: int = 0  # may have been applied; never sent or looked up again
    running: int = 0  # their attempt may still be applied, but its result is not stored
    ordering_keys_kept: int = 0  # of the unknown and running effects, until those are settled
    handler_runs_skipped: int = 0  # not counted in a dry run
    file_has_remains: bool = False  # the SQLite file or its log may still have the erased bytes

    @property
    def effects(self) -> int:
        return sum(states.total() for states in self.found.values())

    def _count(self, destination: str, effect: erasure.ErasedEffect) -> None:
        self.found.setdefault(destination, Counter())[effect.before] += 1
        self.cancelled += effect.after is State.CANCELLED and effect.before is not effect.after
        self.unknown += effect.after is State.UNKNOWN
        self.running += effect.after is State.RUNNING
        is_open = effect.after in (State.UNKNOWN, State.RUNNING)
        self.ordering_keys_kept += is_open and effect.has_ordering_key


class ErasurePass:
    """Erases the effects that match the filter `which`, one batch for each step of iteration.

    If the iteration stops early, a new pass with the same filter does the rest.

    `find` must yield the effects that match a filter in batches, newest first. Erasure cancels
    unsent effects, and cancelling the oldest first would let a relay send later ones with the same
    ordering key before they are erased.
    """

    def __init__(
        self,
        ledger: Ledger,
        find: Callable[[Filter], Iterable[Sequence[Summary]]],
        which: Filter,
        *,
        reason: str,
        by: str | None,
        dry_run: bool,
        vacuum: bool,
    ) -> None:
        if which == EVERYTHING:
            raise ActionRefused(
                "Nothing says what to erase, so nothing was. Give a subject or another filter."
            )
        self._ledger, self._run, self._layout = ledger, ledger.run, ledger.layout
        self._find, self._which = find, which
        self._dry_run, self._vacuum = dry_run, vacuum
        actor, reason = _without_values(who(by), which), _without_values(why(reason), which)
        self._request = ErasureRequest(0, actor, reason, which.subject)
        self.erased = Erased()
        self._counted_steps: set[int] = set()  # a dry run can come to a step in two ways

    def __iter__(self) -> Iterator[Erased]:
        steps = self._erase_matches() if self._dry_run else self._steps()
        return (self.erased for _ in paced(steps, self._layout))

    def _steps(self) -> Iterator[None]:
        """Erase batch by batch, and record the start, progress and end in the table `erasures`."""
        request, scope = self._request, _scope_of(self._which)
        n = self._run(erasure.begin(request.actor, request.reason, _describe(self._which), scope))
        self._request, noted_at = request._replace(n=n), clock()
        try:
            for _ in self._erase_everything():
                if clock() >= noted_at + _NOTE_EVERY:
                    self._run(erasure.note_progress(n))
                    noted_at = clock()
                yield
        except BaseException:  # also Ctrl-C, or a caller that stops iterating
            with suppress(Exception):  # if the database is down, the silence shows the stop
                self._run(erasure.note_stop(n))
            raise
        self._run(erasure.end(n, scope))

    def _erase_everything(self) -> Iterator[None]:
        for _ in range(_MOST_SEARCHES if self._which.subject else 1):
            before = self.erased.effects
            yield from self._erase_matches()
            if self.erased.effects == before:
                break
        yield from delete_unused(self._ledger)
        if not self._layout.supports(Capability.SERVER):
            self.erased.file_has_remains = not (self._vacuum and clean_file(self._ledger))

    def _erase_matches(self) -> Iterator[None]:
        subject = self._which.subject
        if subject and self._which == Filter(subject=subject):
            yield from self._erase_steps(self._run(erasure.receivers_of_signals(subject)))
            if not self._dry_run:
                self._run(erasure.erase_all_but_effects(subject))
        for batch in self._find(self._which):
            if not subject:  # steps have their effect's subject, but not its key or tenant
                seqs = [effect.seq for effect in batch]
                if not self._dry_run:
                    self._run(erasure.erase_jobs_run_by(seqs))
                yield from self._erase_steps(self._run(erasure.steps_run_by(seqs)))
            yield from self._erase(batch)

    def _erase_steps(self, seqs: Sequence[int]) -> Iterator[None]:
        for some in slices(seqs, BATCH):
            yield from self._erase(self._run(search.still_matching(EVERYTHING, some)))

    def _erase(self, effects: Iterable[Summary]) -> Iterator[None]:
        erasable = ((e.destination, e) for e in effects if is_erasable(e.pruned, e.status))
        for name, batch in by_destination(erasable, BATCH):
            if self._dry_run:
                done = [_predict(e) for e in batch if e.seq not in self._counted_steps]
                if "/" in name:  # as every step's name has
                    self._counted_steps.update(effect.seq for effect in batch)
            else:
                ids = {effect.seq: effect.id for effect in batch}
                self.erased.handler_runs_skipped += self._run(erasure.skip_handler_runs(ids))
                done = self._run(erasure.erase(self._layout, name, ids, self._request))
            for effect in done:
                self.erased._count(name, effect)
            yield


def clean_file(ledger: Ledger) -> bool:
    """Rewrite the SQLite file and empty its write-ahead log, so that neither keeps deleted content.

    Returns False if another connection's open read transaction kept the log from being emptied.
    """
    # Imported here, since every `outbox` command loads this module and must start quickly.
    from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

    ledger.run(vacuum.rewrite(ledger.layout))
    retrying = Retrying(
        retry=retry_if_result(lambda is_empty: not is_empty),
        stop=stop_after_delay(READER_PATIENCE),
        wait=wait_fixed(0.01),
        retry_error_callback=lambda _: False,
    )
    return retrying(lambda: ledger.run(vacuum.empty_log()))


def _predict(effect: Summary) -> erasure.ErasedEffect:
    """For a dry run, return the change of state that erasing the effect would make."""
    after = effect.state
    if effect.state in (State.PENDING, State.FAILED):
        after = State.UNKNOWN if effect.in_doubt else State.CANCELLED
    return erasure.ErasedEffect(effect.state, after, effect.ordering_key is not None)


def _scope_of(which: Filter) -> erasure.Scope:
    parts = dict(vars(which))
    limits = [parts.pop(name) for name in ("until", "changed_until")]
    given = {name: str(value) for name, value in parts.items() if value is not None}
    digest = sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()
    seconds = (limit.timestamp() if limit else sys.float_info.max for limit in limits)
    return erasure.Scope(digest, tuple(seconds))


def _describe(which: Filter) -> str:
    """Describe an erasure's filter for the permanent record of that erasure.

    A value that may identify a person is left out, as in "destination=email, subject".
    """
    given = [(name, value) for name, value in vars(which).items() if value is not None]
    return ", ".join(f"{name}={value}" if name in _IMPERSONAL else name for name, value in given)


def _without_values(text: str, which: Filter) -> str:
    """Return `text` with the filter's personal values replaced by names such as "[subject]".

    An erasure's actor and reason are kept for good, so they must not name whom it was about.
    """
    for name, value in vars(which).items():
        if value is not None and name not in _IMPERSONAL:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", f"[{name}]", text, flags=re.I)
    return text
