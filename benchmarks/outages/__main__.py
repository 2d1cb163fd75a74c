import argparse
import sys

from benchmarks.outages.suite import SCENARIOS, WITH_OWN_SERVERS, run_all

known = [scenario.__name__ for scenario in SCENARIOS + WITH_OWN_SERVERS]
parser = argparse.ArgumentParser(
    "scripts/chaos outages", description="See docs/internals/proof.md."
)
parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}; all, if none is named")
names = parser.parse_args().names
if unknown := set(names) - set(known):
    parser.error(f"There is no scenario {min(unknown)}. Choose from {', '.join(known)}.")
sys.exit(not run_all(names))
