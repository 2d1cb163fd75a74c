"""Runs the demo: enqueues orders, kills relays mid-call, waits for recovery and counts."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing

from outbox import OutboxError, State
from outbox.operations import Operations
from relay.demo.display import Display, Progress
from relay.demo.job import PAGE_SIZE, Page, orders_for, ship_orders
from relay.demo.providers import Promise, Provider, Side, serving
from relay.demo.relays import RELAYS, Fleet
from relay.demo.results import Counts, DemoResult, ProviderCounts, judge, tally
from relay.demo.workspace import Workspace, temporary_workspace

_ORDERS_PER_KILL = 3 * PAGE_SIZE
_PAGE_SECONDS = 0.25
_STALLED_AFTER = 60.0


def run_demo(
    url: str | None, kills: int, display: Display, checkpoint: Callable[[], None]
) -> DemoResult:
    """Run the demo, and return its counts and whether it passed.

    `checkpoint` is called often, wherever it is safe to stop. It stops the demo by raising.
    """
    providers = [Provider(side, promise) for side in Side for promise in Promise]
    source = range(kills * _ORDERS_PER_KILL)
    with ExitStack() as stack:
        workspace = stack.enter_context(temporary_workspace(url))
        display.introduce(len(source), str(workspace))
        fleet = Fleet(workspace, providers, stack.enter_context(serving(providers)))
        stack.callback(fleet.close)
        stack.enter_context(display.live())
        return _Run(workspace, providers, source, fleet, display).play(checkpoint)


class _Run:
    def __init__(
        self,
        workspace: Workspace,
        providers: list[Provider],
        source: range,
        fleet: Fleet,
        display: Display,
    ) -> None:
        self._box, self._providers, self._source = workspace.box, providers, source
        self._fleet, self._display = fleet, display
        self._operations = Operations(self._box.ledger)
        self._status = self._operations.status()
        self._position = self._kills = self._enqueued_twice = 0
        self._interrupted: Counter[str] = Counter()
        self._began = self._changed_at = time.monotonic()

    def play(self, checkpoint: Callable[[], None]) -> DemoResult:
        next_step = 0.0
        with closing(ship_orders(self._box, self._providers, self._source)) as pages:
            while True:
                checkpoint()
                self._kill_if_due()
                self._fleet.replenish()
                if time.monotonic() >= next_step:
                    next_step = time.monotonic() + _PAGE_SECONDS
                    self._observe()
                    if self._is_settled():
                        break
                    if self._enough_relays_serve() and (page := next(pages, None)):
                        self._note(page)
                time.sleep(0.01)
                checkpoint()  # Ctrl-C ends the relays too, which `check` would report as a fault
                self._fleet.check()
        self._fleet.close()
        seconds = time.monotonic() - self._began
        return judge(self._counts(), self._kills, self._enqueued_twice, seconds)

    def _observe(self) -> None:
        status, now = self._operations.status(), time.monotonic()
        if status.destinations != self._status.destinations:
            self._changed_at = now
        self._status = status
        if self._display.is_live:
            relays = {relay.label: relay.is_serving(status) for relay in self._fleet.relays}
            self._display.update(
                Progress(self._position, len(self._source), relays, self._kills, self._counts())
            )

    def _enough_relays_serve(self) -> bool:
        serving = sum(relay.is_serving(self._status) for relay in self._fleet.relays)
        return serving >= (RELAYS - 1 if self._position else RELAYS)

    def _note(self, page: Page) -> None:
        self._position = page.position
        if page.is_repeat:
            self._enqueued_twice += page.created
            self._say(
                f"The job reopens its cursor at {page.position} and reruns a page: "
                f"{page.created} enqueued twice."
            )
        elif page.position == len(self._source):
            self._say("The job is done. Lost claims lapse, and what is in doubt is reconciled.")

    def _kill_if_due(self) -> None:
        due = (self._position + _ORDERS_PER_KILL // 2) // _ORDERS_PER_KILL - self._kills
        if due <= 0:
            return
        # To be fair to both sides, kill a relay while it calls all the providers. If kills are
        # behind schedule, one call in flight is enough.
        enough = len(self._providers) if due == 1 and self._position < len(self._source) else 1
        for relay in self._fleet.relays:
            calls = +Counter({p.name: p.calls_by[relay.label] for p in self._providers})
            if len(calls) >= enough:
                self._fleet.kill(relay)
                self._kills += 1
                self._interrupted += calls
                who = f"relay {relay.label} (pid {relay.process.pid})"
                self._say(f"SIGKILL {who}, calls in flight: {calls.total()}")
                return

    def _is_settled(self) -> bool:
        stalled = time.monotonic() - self._changed_at > _STALLED_AFTER
        counts = self._status.destinations
        waiting = sum(c[State.PENDING] + c[State.RUNNING] for c in counts.values())
        if waiting or self._position < len(self._source):
            if stalled:
                raise OutboxError(
                    f"Nothing has moved for {_STALLED_AFTER:.0f} seconds, with {waiting} effects "
                    "waiting. Check the database and the machine's load."
                )
            return False
        can_be_settled = (p for p in self._providers if p.promise is not Promise.NOTHING)
        return stalled or not any(counts[p.name][State.UNKNOWN] for p in can_be_settled)

    def _counts(self) -> Counts:
        return {
            side: {p.promise: self._count_at(p) for p in self._providers if p.side is side}
            for side in Side
        }

    def _count_at(self, provider: Provider) -> ProviderCounts:
        unknown = self._operations.effects(provider.name, State.UNKNOWN, len(self._source))
        in_doubt = {effect.payload["order"] for effect in unknown}
        orders = orders_for(provider, self._source)
        return tally(orders, provider.shipped(), in_doubt, self._interrupted[provider.name])

    def _say(self, text: str) -> None:
        self._display.event(time.monotonic() - self._began, text)
