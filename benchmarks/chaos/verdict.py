"""What the providers' ledgers say about the orders that were committed."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple


class Verdict(NamedTuple):
    committed: int
    applied: int
    held: int  # shown as unknown, whether applied or not
    duplicated: int  # applications beyond the first
    lost: int  # neither applied nor shown as unknown
    invented: int  # applied, and never committed
    out_of_order: int

    @property
    def is_clean(self) -> bool:
        return not (self.duplicated or self.lost or self.invented or self.out_of_order)


def judge(
    committed: Collection[int],
    ledger: Sequence[int],
    held: Collection[int] = (),
    line_of: Callable[[int], str | None] = lambda _n: None,
) -> Verdict:
    applied, latest, out_of_order = Counter(ledger), {}, 0
    for n in applied:  # in the order of first applications
        if line := line_of(n):
            out_of_order += n < latest.get(line, n)
            latest[line] = max(n, latest.get(line, n))
    return Verdict(
        committed=len(committed),
        applied=len(applied),
        held=len(held),
        duplicated=len(ledger) - len(applied),
        lost=len(set(committed) - applied.keys() - set(held)),
        invented=len(applied.keys() - set(committed)),
        out_of_order=out_of_order,
    )
