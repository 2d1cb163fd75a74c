"""Runs workloads in interleaved rounds, and prints each ratio with its spread."""

import argparse
import importlib
import pkgutil
import sys
from contextlib import ExitStack
from statistics import median

from benchmarks import workloads
from benchmarks.harness import Bench, Workload


def known_workloads() -> dict[str, Workload]:
    modules = pkgutil.iter_modules(workloads.__path__, f"{workloads.__name__}.")
    found = [w for module in modules for w in importlib.import_module(module.name).WORKLOADS]
    return {workload.name: workload for workload in found}


def measure(bench: Bench, workload: Workload, rounds: int) -> dict[str, list[float]]:
    figures: dict[str, list[float]] = {name: [] for name in workload.contenders}
    for number in range(rounds):
        # Turn about, so that drift in the machine's speed favours nobody.
        for name in list(figures)[:: -1 if number % 2 else 1]:
            with bench.database() as url:
                figures[name].append(workload.contenders[name](bench, url))
            print(f"{workload.name} {name}: {figures[name][-1]:,.2f}", file=sys.stderr)
    return figures


def report(workload: Workload, figures: dict[str, list[float]]) -> str:
    reference = figures[workload.reference]
    lines = [f"{workload.name}: {workload.what}"]
    for name, values in figures.items():
        middle = median(values)
        line = f"  {name:<42}{middle:>10,.{0 if middle >= 10 else 2}f} {workload.unit}"
        if name != workload.reference:
            ratios = [value / other for value, other in zip(values, reference, strict=True)]
            line += f"  {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        lines.append(line)
    return "\n".join(lines)


def main() -> None:
    known = known_workloads()
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(known))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each workload's size")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no workload {unknown.pop()!r}; choose from {', '.join(known)}")
    with ExitStack() as services:
        bench = Bench(services, arguments.scale)
        for name in arguments.names or known:
            print(report(known[name], measure(bench, known[name], arguments.rounds)), flush=True)


main()
