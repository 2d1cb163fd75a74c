"""Runs workloads in interleaved rounds, and prints each ratio with its spread."""

import argparse
import importlib
import inspect
import pkgutil
import signal
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase
from statistics import median
from typing import NamedTuple

import uvloop

from benchmarks import workloads
from benchmarks.harness import Bench, Workload
from benchmarks.receivers import forget_calls

HEADLINE = ["noop", "http", "kafka", "latency", "enqueue", "bulk", "once"]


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
            forget_calls(bench.folder)
            with workload.database(bench) as url:
                figure = workload.contenders[name](bench, url)
                figure = uvloop.run(figure) if inspect.iscoroutine(figure) else figure
            results[name].append(Result(figure, bench.notes))
            print(f"{workload.name} {name}: {_short(results[name][-1].figure)}", file=sys.stderr)
    return results


def report(workload: Workload, results: dict[str, list[Result]], seconds: float) -> str:
    lines = [f"{workload.name}: {workload.what} (took {seconds:.0f} s)"]
    for name, own in results.items():
        line = f"  {name:<42}{_short(median(r.figure for r in own)):>10} {workload.unit}"
        if name != workload.reference:
            line += f"  {_ratio(own, results[workload.reference])}"
        if (second := workload.second_reference) in results and name != second:
            line += f"  {_ratio(own, results[second])} of {second}"
        notes = [f"{_short(median(r.notes[unit] for r in own))} {unit}" for unit in own[0].notes]
        lines.append(line + (f"  [{', '.join(notes)}]" if notes else ""))
    return "\n".join(lines)


def _ratio(own: list[Result], reference: list[Result]) -> str:
    ratios = [one.figure / other.figure for one, other in zip(own, reference, strict=True)]
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2f}"


def _narrowed(workload: Workload, text: str) -> Workload:
    references = workload.reference, workload.second_reference
    kept = [name for name in workload.contenders if text in name or name in references]
    return replace(workload, contenders={name: workload.contenders[name] for name in kept})


def main() -> None:
    known = known_workloads()
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, epilog=f"Workloads: {', '.join(known)}."
    )
    parser.add_argument(
        "patterns",
        nargs="*",
        default=HEADLINE,
        metavar="WORKLOAD",
        help=f"a name, a pattern such as 'bulk*', or all (default: {' '.join(HEADLINE)})",
    )
    parser.add_argument("--rounds", type=int, default=3, help="(default: 3)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each workload's size")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run the references, and contenders named so"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.scale > 0:
        parser.error("--rounds and --scale must be above 0")
    chosen = {}
    for pattern in arguments.patterns:
        if not (names := [n for n in known if pattern == "all" or fnmatchcase(n, pattern)]):
            parser.error(f"no workload {pattern!r}; choose from all, {', '.join(known)}")
        chosen |= {name: _narrowed(known[name], arguments.only) for name in names}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the services are stopped
    with ExitStack() as services:
        bench = Bench(services, arguments.scale)
        for workload in chosen.values():
            began = time.monotonic()
            results = measure(bench, workload, arguments.rounds)
            print(report(workload, results, time.monotonic() - began), flush=True)


main()
