"""The list of scenarios, and how one is run and judged."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.outages import databases, providers, relays
from benchmarks.outages.stage import Figure, Stage
from tests.support.app import App
from tests.support.postgres import Postgres
from tests.support.provider import Provider

Scenario = Callable[[Stage], list[Figure]]

SCENARIOS: list[Scenario] = [
    providers.rejected,
    providers.always_500,
    providers.retry_after,
    providers.wrong_route,
    providers.outage_502,
    providers.outage_503,
    providers.one_in_three,
    relays.segfault,
    relays.few_descriptors,
    relays.frozen,
    relays.refused,
]
WITH_OWN_SERVERS: list[Scenario] = [databases.failover, databases.no_connections]


def run(scenario: Scenario, app: App, *, short: bool) -> list[Figure]:
    # Only the crashing scenario resends what may have landed, on the provider's promise.
    with Provider(dedupes=scenario is relays.segfault) as provider:
        figures = scenario(Stage(app, provider, short=short))
    if scenario in WITH_OWN_SERVERS:
        return figures
    return [*figures, Figure("duplicates", len(provider.duplicates), 0)]


def run_all(names: list[str]) -> bool:
    """Print a row of a table for each scenario. Returns whether every limit was met."""
    are_met = []
    print("\n| Trouble | Result |\n|---|---|")
    with Postgres() as server:
        for scenario in SCENARIOS + WITH_OWN_SERVERS:
            if names and scenario.__name__ not in names:
                continue
            with (
                TemporaryDirectory() as folder,
                closing(App(server.create_database(), Path(folder))) as app,
            ):
                app.box.migrate()
                figures = run(scenario, app, short=False)
            are_met += [figure.is_met for figure in figures]
            shown = [str(figure) + ("" if figure.is_met else " MISSED") for figure in figures]
            print(f"| {scenario.__doc__} | {'; '.join(shown)} |", flush=True)
    return all(are_met)
