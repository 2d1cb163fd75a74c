"""What the demo shows: a live view on a terminal, and plain lines anywhere else."""

import textwrap
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from outbox.common.redaction import printable
from relay.demo.providers import Promise, Side
from relay.demo.relays import RELAYS
from relay.demo.results import Counts, DemoResult

_WIDTH = 80
_SIDE_BY_SIDE = 76  # the narrowest terminal that fits the two tables next to each other
_PROMISES = {
    Promise.DEDUPES: "drops repeats of an idempotency key",
    Promise.LOOKUP: "applies late, but can be asked what it has",
    Promise.NOTHING: "promises nothing",
}
_TITLES = {Side.ONCEWARD: "Onceward", Side.BLIND: "Blind retries"}


class Progress(NamedTuple):
    position: int
    orders: int
    relays: dict[str, bool]  # by label: whether the relay has started to serve
    kills: int
    counts: Counts


class Display:
    def __init__(self, *, quiet: bool) -> None:
        self._console = console = Console(quiet=quiet, markup=False, highlight=False, emoji=False)
        console.width = min(console.width, _WIDTH)
        self.is_live = console.is_interactive and not quiet
        self._live = Live(console=console, auto_refresh=False, transient=True)

    def live(self) -> AbstractContextManager[object]:
        return self._live if self.is_live else nullcontext()

    def introduce(self, orders: int, database: str) -> None:
        say = self._console.print
        self._paragraph(
            f"A job enqueues {orders:,} shipments, and {RELAYS} relay processes deliver them while "
            "being killed mid-call. Each shipment goes to one of these providers:"
        )
        for promise, meaning in _PROMISES.items():
            say(Text.assemble((f"  {promise:9}", "bold cyan"), meaning))
        say()
        self._paragraph(
            "For comparison, the same relays send every shipment to a second set of providers "
            "with blind retries: whatever got no answer is sent again, under the same key."
        )
        say(f"Throw-away database: {printable(database)}\n", style="dim", soft_wrap=True)

    def event(self, seconds: float, text: str) -> None:
        line = Text.assemble((f"{seconds:5.1f}s  ", "dim"), text)
        line.highlight_words(["SIGKILL"], "bold red")
        self._console.print(line)

    def update(self, progress: Progress) -> None:
        job = Table.grid(*(Column(overflow="fold") for _ in range(3)), padding=(0, 2))
        bar = ProgressBar(progress.orders, progress.position, width=36)
        job.add_row("job   ", bar, f"cursor at {progress.position} of {progress.orders}")
        relays = Text("  ").join(
            Text(f"{label} {'serving' if up else 'starting'}", "green" if up else "yellow")
            for label, up in progress.relays.items()
        )
        job.add_row("relays", relays, f"{progress.kills} killed")
        view = Group("", job, "", self._tables(progress.counts, final=False))
        self._live.update(view, refresh=True)

    def conclude(self, report: DemoResult) -> None:
        say = self._console.print
        say("\nFrom the providers' own ledgers:\n")
        say(self._tables(report.results, final=True))
        say()
        counts = report.results[Side.ONCEWARD][Promise.NOTHING]
        if counts.unknown:
            self._paragraph(
                f"The provider that promises nothing applied {counts.unknown_applied} of the "
                f"{counts.unknown} unknown shipments. No sender can tell which, so Onceward holds "
                "them for a person to settle with `outbox resolve`."
            )
        if not report.passed:
            say(Text.assemble(("FAILED: ", "bold red"), "; ".join(report.problems), "."))
            return
        passed = f"no duplicate and no silent loss. Relays killed: {report.kills}."
        say(Text.assemble(("Passed: ", "bold green"), passed))
        repeats = sum(tally.duplicated for tally in report.results[Side.BLIND].values())
        say(f"Duplicates from blind retries under the same kills: {repeats}.")

    def _paragraph(self, text: str) -> None:
        self._console.print(textwrap.fill(text, self._console.width), end="\n\n")

    def _tables(self, counts: Counts, *, final: bool) -> Table:
        """Draw one table of counts for Onceward and one for the sender that retries blindly.

        Lost orders are shown only when `final`, because until then they may still arrive.
        """
        sides = Table.grid(padding=(1, 3))
        if self._console.width >= _SIDE_BY_SIDE:
            sides.add_row(*(_table(side, counts, final, side is Side.ONCEWARD) for side in Side))
        else:
            for side in Side:
                sides.add_row(_table(side, counts, final, named=True))
        return sides


def _table(side: Side, counts: Counts, final: bool, named: bool) -> Table:
    ours = side is Side.ONCEWARD
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    if named:
        table.add_column("provider", style="bold cyan", overflow="fold")
    table.title, table.title_style = _TITLES[side], "bold"
    for header in ("applied", "duplicated", "lost", *(["unknown"] if ours else [])):
        table.add_column(header, justify="right", overflow="fold")
    for promise, tally in counts[side].items():
        cells = [
            Text(f"{tally.applied}/{tally.shipments}"),
            _count(tally.duplicated, "bold red"),
            _count(tally.lost, "bold red") if final else Text("-", "dim"),
        ]
        if ours:
            cells.append(_count(tally.unknown, "yellow"))
        table.add_row(*([promise] if named else []), *cells)
    return table


def _count(count: int, style_if_any: str) -> Text:
    return Text(str(count), style_if_any if count else "green")
