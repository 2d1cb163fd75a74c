"""Rounds of overlapping faults while writers write. After each round, all must recover."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from math import ceil, inf
from pathlib import Path
from random import Random

from sqlalchemy.exc import DBAPIError

from benchmarks.chaos.broker import Broker
from benchmarks.chaos.faults import FAULTS, FREEZE, Database, Providers
from benchmarks.chaos.processes import Supervised
from benchmarks.chaos.providers import CONTRACTS, LEASE, SETTLE, TIMEOUT, Unreliable
from benchmarks.chaos.verdict import Verdict, judge
from benchmarks.chaos.writer import DESTINATIONS, WRITERS, destination_of, line_of
from outbox import DatabaseUnavailable
from outbox.operations import Filter
from tests.support.app import App
from tests.support.database_proxy import Proxy
from tests.support.kafka import broker_address
from tests.support.postgres import SteppablePostgres

RECOVERY_BOUND = LEASE + TIMEOUT + SETTLE + 5
RELAYS = 3
PARTS_IN_A_ROUND = ("relay", "relay", "writer", "database", "provider")
_GIVE_UP_AFTER = 90.0
_QUEUE_TABLES = "claims backlog lines intake_floors tenants arrivals clock_steps"
_MAY_STAY_UNKNOWN = {name for name, contract in CONTRACTS.items() if not contract.settles}


@dataclass
class Result:
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    faults: Counter[str] = field(default_factory=Counter)
    recoveries: list[float] = field(default_factory=list)  # seconds, one for each round
    events: Counter[str] = field(default_factory=Counter)  # shows that the faults hit something


def run(effects: int, faults: int, seed: int, minutes: float = inf) -> Result:
    deadline = time.monotonic() + 60 * minutes
    rounds = ceil(faults / len(PARTS_IN_A_ROUND))
    with ExitStack() as stack:
        storm = _Storm(stack, seed)
        for number in range(1, rounds + 1):
            names = storm.round(goal=effects * number // rounds)
            recovery = storm.result.recoveries[-1]
            print(f"{number}/{rounds} {', '.join(names)}: {recovery:.1f} s", end="")
            print(*(f", {name} last" for name in storm.awaited), sep="", flush=True)
            if time.monotonic() > deadline:
                break
        return storm.finish()


class _Storm:
    def __init__(self, stack: ExitStack, seed: int) -> None:
        self.result, self._chance, self._goal = Result(), Random(seed), 0
        self.awaited: list[str] = []  # what the latest recovery was last seen waiting for
        self._decks = {part: self._deal(list(kinds)) for part, kinds in FAULTS.items()}
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onceward-chaos-")))
        # The machine stays up, so what the server has written survives its crashes without fsync.
        server = stack.enter_context(SteppablePostgres(fsync="off"))
        self._database = Database(server, proxy := stack.enter_context(Proxy(server.port)))
        http = {
            name: stack.enter_context(Unreliable(contract, f"{seed} {name}"))
            for name, contract in CONTRACTS.items()
        }
        self._providers = Providers(http, Broker(stack.enter_context(broker_address())))
        self._throttled: set[int] = set()  # the process ids of relays
        self._app = app = App(server.url(), folder)
        stack.callback(app.close)
        app.box.migrate()
        app.sql("CREATE TABLE orders (n integer PRIMARY KEY); CREATE TABLE goal AS SELECT 0 AS n")
        app.url = proxy.in_front_of(app.url)
        tables = {name: provider.destination() for name, provider in http.items()}
        app.configure(lease=LEASE, **tables, **self._providers.kafka.destinations())

        def supervise(name: str, *arguments: str) -> Supervised:
            stack.callback((process := Supervised(name, ["-m", *arguments], folder)).kill)
            return process

        url = app.url_for("psycopg", "")
        self._relays = [supervise(f"relay-{n}", "relay.cli", "relay") for n in range(RELAYS)]
        self._writers = [
            supervise(f"writer-{n}", "benchmarks.chaos.writer", url, str(n)) for n in range(WRITERS)
        ]
        self._threads = stack.enter_context(ThreadPoolExecutor(len(PARTS_IN_A_ROUND)))

    def round(self, goal: int) -> list[str]:
        self._wait_until(self._relays_serve)
        chance, names, running = self._chance, [], []
        targets = [*chance.sample(self._relays, 2), chance.choice(self._writers)]
        targets += [self._database, self._providers]
        for part, target in zip(PARTS_IN_A_ROUND, targets, strict=True):
            kind = next(self._decks[part])
            names.append(f"{part} {kind}")
            # The database goes last, or the other faults would find nothing under way.
            delay = chance.uniform(
                *{"provider": (0, 0), "database": (1, 1.5)}.get(part, (0.4, 1.2))
            )
            fault = FAULTS[part][kind], target, Random(chance.random())
            running.append(self._threads.submit(_after, delay, *fault))

        first, began = self._goal, time.monotonic()
        while wait(running, timeout=0.05).not_done:
            self._throttled |= {relay.pid for relay in self._relays if "a quota" in relay.output}
            share = min((time.monotonic() - began) / (FREEZE * 2 / 3), 1)
            with suppress(DBAPIError):
                self._set_goal(first + int((goal - first) * share))
        for fault in running:
            fault.result()
        repaired, self.awaited = time.monotonic(), []
        self._wait_until(lambda: self._set_goal(goal) and self._has_recovered())
        self.result.recoveries.append(time.monotonic() - repaired)
        self.result.faults.update(names)
        return names

    def finish(self) -> Result:
        app, result = self._app, self.result
        time.sleep(TIMEOUT + SETTLE)  # for whatever may still land
        orders = [n for (n,) in app.sql("SELECT n FROM orders ORDER BY n")]
        if orders != list(range(self._goal)):
            raise RuntimeError("The writers' cursors skipped some orders.")
        http, kafka = self._providers.http, self._providers.kafka
        for name in DESTINATIONS:
            own = [n for n in orders if destination_of(n) == name]
            held = [int(effect.key) for effect in app.operations.each(Filter(name, "unknown"))]
            ledger = http[name].numbers if name in http else kafka.numbers(name)
            result.verdicts[name] = judge(own, ledger, held, line_of)
        for provider in http.values():
            result.events += provider.happened
        result.events["relays throttled"] = len(self._throttled)
        result.events.update(dict(app.sql("SELECT kind, count(*) FROM outbox.events GROUP BY 1")))
        return result

    def _deal(self, kinds: list[str]) -> Iterator[str]:
        """Every kind comes once before any comes again."""
        while True:
            yield from self._chance.sample(kinds, len(kinds))

    def _set_goal(self, goal: int) -> bool:
        if goal != self._goal:
            self._app.sql("UPDATE goal SET n = :n", n=goal)
            self._goal = goal
        return True

    def _relays_serve(self) -> bool:
        names = self._app.sql("SELECT name FROM outbox.relays")
        return all(any(f":{relay.pid}:" in name for (name,) in names) for relay in self._relays)

    def _has_recovered(self) -> bool:
        if awaited := self._unrecovered():
            self.awaited = awaited
        return not awaited

    def _unrecovered(self) -> list[str]:
        """Empty once every order is written, and every effect is as settled as it can be."""
        app = self._app
        if app.sql("SELECT count(*) FROM orders") != [(self._goal,)]:
            return ["the writers"]
        if claimed := app.sql("SELECT DISTINCT destination FROM outbox.claims WHERE seqs <> '[]'"):
            return [name for (name,) in claimed]  # spares the machine most of the counting
        return [
            name
            for name in DESTINATIONS
            if app.counts(name).keys()
            - ({"succeeded", "unknown"} if name in _MAY_STAY_UNKNOWN else {"succeeded"})
        ]

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _GIVE_UP_AFTER
        while time.monotonic() < deadline:
            for process in (*self._relays, *self._writers):
                process.check()
            with suppress(DBAPIError, DatabaseUnavailable):  # connections from before a crash
                if condition():
                    return
            time.sleep(0.1)
        counts = {name: self._app.counts(name) for name in DESTINATIONS}
        self._print_remains()
        raise RuntimeError(f"No recovery within {_GIVE_UP_AFTER:.0f} s: {counts}")

    def _print_remains(self) -> None:
        """A stall seldom comes twice, so show all that is needed to find its cause."""
        app = self._app
        print("The database's time:", app.sql("SELECT extract(epoch FROM now())"))
        for table in _QUEUE_TABLES.split():
            rows = app.sql(f"SELECT to_json(t)::text FROM outbox.{table} t")
            print(table, *(row for (row,) in rows), sep="\n")
        for effect in app.operations.each(Filter(state="pending")):
            print(effect)
        for relay in self._relays:
            print(relay.name, relay.output[-3000:], sep="\n")


def _after(delay: float, fault: Callable[..., None], *arguments: object) -> None:
    time.sleep(delay)
    fault(*arguments)
