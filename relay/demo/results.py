"""Counts duplicates and losses in each provider's ledger, and decides whether the demo passed."""

from collections import Counter
from collections.abc import Collection, Set

from msgspec import Struct

from relay.demo.providers import Promise, Side


class ProviderCounts(Struct, frozen=True):
    shipments: int  # orders in the source
    applied: int  # orders that the provider shipped
    duplicated: int  # shipments beyond an order's first
    lost: int  # orders that were not shipped, and whose effects are not unknown
    unknown: int
    unknown_applied: int  # orders that were shipped, but whose effects are unknown
    interrupted: int  # calls in flight at a kill


Counts = dict[Side, dict[Promise, ProviderCounts]]


class DemoResult(Struct, frozen=True):
    passed: bool
    problems: list[str]
    kills: int
    enqueued_twice: int
    seconds: float
    results: Counts


def tally(
    orders: Collection[int], ledger: Counter[int], unknown: Set[int], interrupted: int
) -> ProviderCounts:
    """Count the orders that one provider shipped, shipped twice or never received.

    `ledger` counts the provider's shipments by order. `unknown` has the orders whose effects are in
    the unknown state. `interrupted` is how many calls were in flight when relays were killed.
    """
    return ProviderCounts(
        shipments=len(orders),
        applied=len(ledger),
        duplicated=ledger.total() - len(ledger),
        lost=sum(order not in ledger and order not in unknown for order in orders),
        unknown=len(unknown),
        unknown_applied=len(unknown & ledger.keys()),
        interrupted=interrupted,
    )


def judge(results: Counts, kills: int, enqueued_twice: int, seconds: float) -> DemoResult:
    """Decide whether the demo passed: relays were killed, and Onceward's counts show no fault."""
    problems = []
    for promise, ours in results[Side.ONCEWARD].items():
        faults = {"duplicated": ours.duplicated, "lost silently": ours.lost}
        if promise is not Promise.NOTHING:
            faults["left unknown"] = ours.unknown
        problems += [f"{count} {what} at '{promise}'" for what, count in faults.items() if count]
    if enqueued_twice:
        problems.append(f"{enqueued_twice} enqueued twice")
    if not kills:
        problems.append("no relay was killed mid-call, so the run shows nothing")
    return DemoResult(not problems, problems, kills, enqueued_twice, round(seconds, 1), results)
