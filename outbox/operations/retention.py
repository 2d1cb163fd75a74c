"""Prunes old effects, jobs and cursor runs, in small steps that each commit by themselves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from outbox.ledger import Ledger
from outbox.operations.batching import by_destination, paced
from outbox.operations.stored_files import delete_unused
from outbox.store.admin import pruning
from outbox.store.cursors import pruning as cursor_pruning
from outbox.store.idempotency import calls, jobs

BATCH = 500


@dataclass
class Pruned:
    """How many of each thing a pruning pass has pruned."""

    effects: int = 0
    jobs: int = 0
    cursor_runs: int = 0
    cursor_advances: int = 0


class PruningPass:
    """Iterate over this to prune. It is safe to stop after any step, or to run several at once.

    A dry run counts only effects, because jobs and runs can go only after their effects have gone.
    """

    def __init__(self, ledger: Ledger, older_than: float, *, dry_run: bool = False) -> None:
        self._ledger, self._run, self._layout = ledger, ledger.run, ledger.layout
        self._older_than, self._dry_run = older_than, dry_run
        self.pruned = Pruned()

    def __iter__(self) -> Iterator[Pruned]:
        return (self.pruned for _ in paced(self._steps(), self._layout))

    def _steps(self) -> Iterator[None]:
        bounds = self._run(pruning.begin_pass(self._older_than))
        yield from self._revisit_passed_over(bounds.cutoff)
        yield from self._continue_from_last_pass(bounds)
        if not self._dry_run:
            yield from self._prune_jobs_and_runs()

    def _revisit_passed_over(self, cutoff: int) -> Iterator[None]:
        after = (0, 0)
        while rows := self._run(pruning.next_passed_over(after, cutoff, BATCH)):
            self._prune(((name or "", seq) for _, seq, name in rows), cutoff)
            after = rows[-1][:2]
            yield

    def _continue_from_last_pass(self, bounds: pruning.PruneBounds) -> Iterator[None]:
        after = bounds.start
        while candidates := self._run(pruning.next_effects(after, bounds.cutoff, BATCH)):
            self._prune(((e.destination, e.seq) for e in candidates if e.undecided), bounds.cutoff)
            safe = [effect for effect in candidates if effect.created_at < bounds.committed_before]
            if safe and not self._dry_run:
                self._run(pruning.save_progress(safe[-1]))
            after = candidates[-1].seq
            yield

    def _prune(self, effects: Iterable[tuple[str, int]], cutoff: int) -> None:
        for name, seqs in by_destination(effects, BATCH):
            step = pruning.prune(self._layout, name, seqs, cutoff, self._dry_run)
            self.pruned.effects += self._run(step)

    def _prune_jobs_and_runs(self) -> Iterator[None]:
        self._run(calls.prune_rejections())
        yield from delete_unused(self._ledger)
        self.pruned.jobs = self._run(jobs.prune())
        so_far = cursor_pruning.PruneProgress()
        while not so_far.done:
            so_far = self._run(cursor_pruning.prune(self._older_than, so_far))
            self.pruned.cursor_runs, self.pruned.cursor_advances = so_far.runs, so_far.advances
            yield
