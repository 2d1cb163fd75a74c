import argparse
import sys
import time
from math import inf
from statistics import median

from benchmarks.chaos import peers, storm
from benchmarks.chaos.verdict import Verdict


def print_table(heading: str, verdicts: dict[str, Verdict]) -> None:
    columns = [name.replace("_", " ") for name in Verdict._fields]
    print(f"\n| {heading} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, verdict in verdicts.items():
        print(f"| {name} | {' | '.join(f'{count:,}' for count in verdict)} |")


def run_storm(options: argparse.Namespace) -> bool:
    began = time.monotonic()
    result = storm.run(options.effects, options.faults, options.seed, options.minutes)
    print_table("provider", result.verdicts)
    print(f"\n{result.faults.total()} faults in {time.monotonic() - began:.0f} s:")
    for counts in (result.faults, result.events):
        print("   ", ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items())))
    slow = sum(seconds > storm.RECOVERY_BOUND for seconds in result.recoveries)
    print(
        f"Recovery: median {median(result.recoveries):.1f} s, longest {max(result.recoveries):.1f} "
        f"s; {slow} of {len(result.recoveries)} rounds took over {storm.RECOVERY_BOUND:.0f} s."
    )
    return not slow and all(verdict.is_clean for verdict in result.verdicts.values())


def run_peers(options: argparse.Namespace) -> bool:
    verdicts = peers.compare(150 * (options.kills + 1) + 50, options.kills, options.seed)
    print_table(f"{options.kills} kills", verdicts)
    return all(v.is_clean for name, v in verdicts.items() if name.startswith("Onceward"))


parser = argparse.ArgumentParser("scripts/chaos", description="See docs/internals/proof.md.")
parser.add_argument("part", nargs="?", choices=["storm", "peers"], help="both, if none is named")
parser.add_argument("--effects", type=int, default=100_000, help="of the storm")
parser.add_argument("--faults", type=int, default=200, help="of the storm")
parser.add_argument("--minutes", type=float, default=inf, help="after which no round begins")
parser.add_argument("--kills", type=int, default=10, help="of each worker in the comparison")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()
if min(options.effects, options.faults, options.kills) < 1:
    parser.error("--effects, --faults and --kills must be 1 or more.")
parts = {"storm": run_storm, "peers": run_peers}
passed = [run(options) for name, run in parts.items() if options.part in (None, name)]
sys.exit(not all(passed))
