"""Prunes old effects, jobs and cursor runs, in small steps that each commit by themselves."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple, Self

from outbox.config.parsing import RetentionPeriod, Table, parse_table
from outbox.ledger import Ledger
from outbox.model.states import FOREVER
from outbox.operations.batching import by_destination, paced
from outbox.operations.stored_files import delete_unused
from outbox.store.admin import pruning, retentions
from outbox.store.cursors import pruning as cursor_pruning
from outbox.store.idempotency import agent_calls, calls, jobs, signals

BATCH = 500


@dataclass
class Pruned:
    """How many effects, jobs, cursor runs and cursor advances a pruning pass has pruned."""

    effects: int = 0
    jobs: int = 0
    cursor_runs: int = 0
    cursor_advances: int = 0


class _OwnRetention(Table, frozen=True):
    retention: RetentionPeriod


class _Scope(NamedTuple):
    """A group of destinations that are pruned at the same `age`.

    The group is `names` or, if `is_the_rest`, every destination that is not in `names`.
    """

    age: float
    names: frozenset[str]
    is_the_rest: bool
    failed_too: bool = True

    def covers(self, destination: str) -> bool:
        return (destination in self.names) != self.is_the_rest

    @property
    def id(self) -> str:
        """The key under which pruning saves how far it has got with this group of destinations.

        The key changes with the group's members, so that a changed group is read from the start.
        """
        text = repr((self.is_the_rest, sorted(self.names)))
        return sha256(text.encode()).hexdigest()[:32] if self.names else ""


class Retention(NamedTuple):
    """For how many seconds effects keep their content after they end, by destination.

    `default` is for destinations with no `retention` of their own. It does not prune their failed
    and abandoned effects unless `failed_too` is set, since such a payload may be the only copy of
    something that was never delivered.
    """

    default: float
    by_destination: Mapping[str, float]
    failed_too: bool = False

    @classmethod
    def of(
        cls,
        default: float | None,
        destinations: Mapping[str, Mapping[str, Any]],
        failed_too: bool = False,
    ) -> Self:
        """Build a `Retention` from `default` and each destination's `retention` setting.

        The destinations' other settings are not read, so none of their secrets is needed.
        """
        own = {
            name: parse_table(_OwnRetention, {"retention": age}, f"destinations.{name}").retention
            for name, table in destinations.items()
            if (age := table.get("retention")) is not None
        }
        return cls(FOREVER if default is None else default, own, failed_too)

    @property
    def shortest(self) -> float | None:
        """The shortest of the retentions, or None if everything is kept for ever."""
        return min((scope.age for scope in self.scopes()), default=None)

    def scopes(self) -> list[_Scope]:
        own = self.by_destination
        scopes = [_Scope(self.default, frozenset(own), True, self.failed_too)]
        for age in sorted(set(own.values())):
            scopes.append(_Scope(age, frozenset(name for name in own if own[name] == age), False))
        return [scope for scope in scopes if scope.age < FOREVER]


class PruningPass:
    """Prunes old effects, jobs and cursor runs, one batch for each step of iteration.

    It is safe to stop after any step, or to run several passes at once. A dry run counts only
    effects, because jobs and runs can be pruned only after their effects have been.

    A destination that `retention` does not name goes by the retention that its relay recorded, if
    there is one. The constructor reads those from the database.
    """

    def __init__(self, ledger: Ledger, retention: Retention, *, dry_run: bool = False) -> None:
        self._ledger, self._run, self._layout = ledger, ledger.run, ledger.layout
        own = {**ledger.run(retentions.read()), **retention.by_destination}
        self.retention, self._dry_run = retention._replace(by_destination=own), dry_run
        self.pruned = Pruned()

    def __iter__(self) -> Iterator[Pruned]:
        return (self.pruned for _ in paced(self._steps(), self._layout))

    def _steps(self) -> Iterator[None]:
        for scope in self.retention.scopes():
            bounds = self._run(pruning.begin_pass(scope.age, scope.id))
            if scope.failed_too:
                yield from self._revisit_spared(scope, bounds.cutoff)
            yield from self._revisit_passed_over(scope, bounds.cutoff)
            yield from self._continue_from_last_pass(scope, bounds)
        if not self._dry_run:
            yield from self._delete_leftovers()
            if self.retention.default < FOREVER:
                yield from self._prune_signals_and_runs(self.retention.default)

    def _revisit_spared(self, scope: _Scope, cutoff: int) -> Iterator[None]:
        """Prune the old failed and abandoned effects that passes without `failed_too` have kept."""
        after = 0
        while effects := self._run(pruning.next_spared(after, cutoff, BATCH)):
            self._prune(scope, effects, cutoff)
            after = effects[-1][1]
            yield

    def _revisit_passed_over(self, scope: _Scope, cutoff: int) -> Iterator[None]:
        """Try again to prune the effects that earlier passes had to keep, listed in `passed_over`.

        Only those are read that may have ended before `cutoff`, a time in microseconds.
        """
        after = (0, 0)
        while rows := self._run(pruning.next_passed_over(after, cutoff, BATCH)):
            self._prune(scope, [(name or "", seq) for _, seq, name in rows], cutoff)
            after = rows[-1][:2]
            yield

    def _continue_from_last_pass(
        self, scope: _Scope, bounds: pruning.PruneBounds
    ) -> Iterator[None]:
        after = bounds.start
        while candidates := self._run(pruning.next_effects(after, bounds.cutoff, BATCH)):
            undecided = [(e.destination, e.seq) for e in candidates if e.undecided]
            self._prune(scope, undecided, bounds.cutoff)
            safe = [effect for effect in candidates if effect.created_at < bounds.committed_before]
            if safe and not self._dry_run:
                self._run(pruning.save_progress(safe[-1], scope.id))
            after = candidates[-1].seq
            yield

    def _prune(self, scope: _Scope, effects: Iterable[tuple[str, int]], cutoff: int) -> None:
        ours = (effect for effect in effects if scope.covers(effect[0]))
        for name, seqs in by_destination(ours, BATCH):
            step = pruning.prune(self._layout, name, seqs, cutoff, scope.failed_too, self._dry_run)
            self.pruned.effects += self._run(step)

    def _delete_leftovers(self) -> Iterator[None]:
        """Delete the jobs, files and other rows that belonged only to pruned or erased effects."""
        self._run(calls.prune_rejections())
        self._run(agent_calls.prune())
        yield from delete_unused(self._ledger)
        self.pruned.jobs = self._run(jobs.prune())

    def _prune_signals_and_runs(self, older_than: float) -> Iterator[None]:
        """Prune signals and cursor runs. They have no destination, so the default age applies."""
        self._run(signals.prune(older_than))
        so_far = cursor_pruning.PruneProgress()
        while not so_far.done:
            so_far = self._run(cursor_pruning.prune(older_than, so_far))
            self.pruned.cursor_runs, self.pruned.cursor_advances = so_far.runs, so_far.advances
            yield
