"""Runs workloads in interleaved rounds, and prints each ratio with its spread."""

import argparse
import importlib
import pkgutil
import signal
import sys
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.harness import Bench, Workload


def known_workloads() -> dict[str, Workload]:
    modules = pkgutil.iter_modules(workloads.__path__, f"{workloads.__name__}.")
    found = [w for module in modules for w in importlib.import_module(module.name).WORKLOADS]
    return {workload.name: workload for workload in found}


class Result(NamedTuple):
    figure: float
    notes: dict[str, float]


def measure(bench: Bench, workload: Workload, rounds: int) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {name: [] for name in workload.contenders}
    for number in range(rounds):
        # Turn about, so that drift in the machine's speed favours nobody.
        for name in list(results)[:: -1 if number % 2 else 1]:
            bench.notes = {}
            for tally in bench.folder.glob("*.tally"):
                tally.unlink()
            with bench.database() as url:
                results[name].append(Result(workload.contenders[name](bench, url), bench.notes))
            print(f"{workload.name} {name}: {_short(results[name][-1].figure)}", file=sys.stderr)
    return results


def report(workload: Workload, results: dict[str, list[Result]]) -> str:
    lines = [f"{workload.name}: {workload.what}"]
    for name, own in results.items():
        line = f"  {name:<42}{_short(median(r.figure for r in own)):>10} {workload.unit}"
        if name != workload.reference:
            pairs = zip(own, results[workload.reference], strict=True)
            ratios = [result.figure / reference.figure for result, reference in pairs]
            line += f"  {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        notes = [f"{_short(median(r.notes[unit] for r in own))} {unit}" for unit in own[0].notes]
        lines.append(line + (f"  [{', '.join(notes)}]" if notes else ""))
    return "\n".join(lines)


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2f}"


def main() -> None:
    known = known_workloads()
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(known))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each workload's size")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no workload {unknown.pop()!r}; choose from {', '.join(known)}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the services are stopped
    with ExitStack() as services:
        bench = Bench(services, arguments.scale)
        for name in arguments.names or known:
            print(report(known[name], measure(bench, known[name], arguments.rounds)), flush=True)


main()
