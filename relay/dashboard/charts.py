"""From the lives of effects to the shapes of three charts. No I/O."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from outbox.durations import describe_duration
from outbox.effects import moment
from outbox.store.trends import Life, Past

STEPS = 60
HEIGHT = 100
RANGES = {"15m": 900, "1h": 3600, "6h": 6 * 3600, "24h": 86400, "7d": 7 * 86400}
_ROUND_AGES = (2, 10, 30, 60, 120, 600, 1200, 3600, 7200, 21600, 43200, 86400)


class Series(NamedTuple):
    """Each list has a value for each of `times`: the ends of equal steps, the last being now."""

    times: list[float]
    backlog: list[float]
    age: list[float]
    succeeded: list[float]
    setbacks: list[float]


class Chart(NamedTuple):
    title: str
    headline: str
    caption: str
    scale: tuple[str, str]  # the top, and half of it
    times: tuple[str, str]  # the left edge, and the middle
    paths: dict[str, str]  # by CSS class
    tips: list[str]


def series(past: Past, seconds: float) -> Series:
    start, step = past.now - seconds, seconds / STEPS
    times = [past.now - step * n for n in reversed(range(STEPS))]

    def per_step(weighted: Iterable[tuple[float, float]]) -> list[float]:
        sums = [0.0] * STEPS
        for at, weight in weighted:
            sums[min(bisect_left(times, at), STEPS - 1)] += weight
        return sums

    waited = sorted((life for life in past.lives if life.due_at < _end(life)), key=_due)
    waited = [life for life in waited if life.due_at <= past.now]
    changes = [(life.due_at, life.weight) for life in waited]
    changes += [(life.closed_at, -life.weight) for life in waited if life.closed_at]
    ages, oldest = [], 0
    for at in times:
        while oldest < len(waited) and _end(waited[oldest]) <= at:
            oldest += 1
        ages.append(max(at - waited[oldest].due_at, 0) if oldest < len(waited) else 0)
    successes = [(_end(life), life.weight) for life in past.lives if life.succeeded]
    return Series(
        times,
        [max(round(count), 0) for count in accumulate(per_step(changes))],
        ages,
        per_step(pair for pair in successes if pair[0] >= start),
        per_step(past.setbacks),
    )


def _due(life: Life) -> float:
    return life.due_at


def _end(life: Life) -> float:
    return life.closed_at or math.inf


def charts(past: Past, seconds: float) -> list[Chart]:
    data, minutes = series(past, seconds), seconds / STEPS / 60
    form = "%b %d %H:%M" if seconds >= 86400 else "%H:%M"
    edges = f"{moment(past.now - seconds):{form}}", f"{moment(past.now - seconds / 2):{form}}"
    stamps = [f"{moment(at):%b %d %H:%M:%S} UTC" for at in data.times]

    def line(
        title: str, caption: str, values: list[float], top: float, say: Callable[[float], str]
    ) -> Chart:
        tips = [f"{stamp}: {say(value)}" for stamp, value in zip(stamps, values, strict=True)]
        scale = say(top), say(top / 2)
        return Chart(title, say(values[-1]), caption, scale, edges, _line(values, top), tips)

    good, bad = [n / minutes for n in data.succeeded], [n / minutes for n in data.setbacks]
    both = [a + b for a, b in zip(good, bad, strict=True)]
    top = _round_up(max(both))
    oldest = max(data.age)
    top_age = next((age for age in _ROUND_AGES if age >= oldest), 0)
    return [
        line("Backlog", "waiting now", data.backlog, _round_up(max(data.backlog)), _count),
        line(
            "Oldest pending",
            "since it fell due",
            data.age,
            top_age or _round_up(oldest / 86400) * 86400,
            describe_duration,
        ),
        Chart(
            "Throughput",
            _count(round(sum(data.succeeded))),
            f"succeeded; {_count(round(sum(data.setbacks)))} attempts did not",
            (f"{_count(top)}/min", _count(top / 2)),
            edges,
            {"bad": _bars(both, top), "good": _bars(good, top)},
            [
                f"{stamp}: {_count(a)} succeeded and {_count(b)} did not, a minute"
                for stamp, a, b in zip(stamps, good, bad, strict=True)
            ],
        ),
    ]


def _count(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _round_up(value: float) -> float:
    """A top for an axis, whose half is a whole number too."""
    unit = 10 ** math.floor(math.log10(max(value, 2)))
    return float(next(n * unit for n in (2, 4, 6, 8, 10) if n * unit >= value))


def _height(value: float, top: float) -> str:
    return f"{HEIGHT - value / top * HEIGHT:.2f}"


def _line(values: Sequence[float], top: float) -> dict[str, str]:
    points = " ".join(f"{n},{_height(v, top)}" for n, v in enumerate([values[0], *values]))
    return {"area": f"M0,{HEIGHT} {points} {STEPS},{HEIGHT}z", "line": f"M{points}"}


def _bars(values: Sequence[float], top: float) -> str:
    bar = "M{}.15,{}V{}h.7V{}z"
    return "".join(
        bar.format(n, HEIGHT, _height(v, top), HEIGHT) for n, v in enumerate(values) if v
    )
