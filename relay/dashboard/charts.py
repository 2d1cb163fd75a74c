"""Computes the backlog, age and throughput charts. No I/O."""

import math
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from outbox.common.durations import describe_duration
from outbox.model.effects import moment
from outbox.store.admin.trends import BacklogHistory, BacklogStay

STEPS = 60
HEIGHT = 100
RANGES = ("15m", "1h", "6h", "24h", "7d")
_FEWEST_SAMPLED = 8  # a peak of fewer sampled effects than this is not trusted
_ROUND_AGES = (2, 10, 30, 60, 120, 600, 1200, 3600, 7200, 21600, 43200, 86400)
_Format = Callable[[float], str]


class Series(NamedTuple):
    """The numbers behind the charts, for a time range that is divided into equal intervals.

    Each list has one value for each interval. `times` is when the interval ends, the last being
    now. `backlog` is the most effects that waited at once, and `age` the longest that one had
    waited, in seconds. Both are peaks, so that a short burst shows on a long range. `succeeded`
    counts the effects that succeeded, and `setbacks` the attempts that did not.
    """

    times: list[float]
    backlog: list[float]
    age: list[float]
    succeeded: list[float]
    setbacks: list[float]
    backlog_now: float
    age_now: float


class Chart(NamedTuple):
    title: str
    headline: str
    caption: str
    scale: tuple[str, str]  # the labels at the top of the y axis, and halfway up
    times: tuple[str, str]  # the labels at the left of the x axis, and in its middle
    paths: dict[str, str]  # SVG path data, by CSS class
    tips: list[str]  # a tooltip for each interval


def series(past: BacklogHistory, seconds: float) -> Series:
    """Divide the last `seconds` of history into equal intervals, and compute their values."""
    start, step = past.now - seconds, seconds / STEPS
    times = [past.now - step * n for n in reversed(range(STEPS))]

    def per_step(weighted: Iterable[tuple[float, float]]) -> list[float]:
        sums = [0.0] * STEPS
        for at, weight in weighted:
            sums[min(bisect_left(times, at), STEPS - 1)] += weight
        return sums

    waited = [stay for stay in past.stays if stay.due_at < _end(stay) and stay.due_at <= past.now]
    waited.sort(key=lambda stay: stay.due_at)
    ages, oldest = [], 0
    for at in times:
        while oldest < len(waited) and _end(waited[oldest]) <= at:
            oldest += 1
        ages.append(max(at - waited[oldest].due_at, 0) if oldest < len(waited) else 0)
    age_now = ages[-1]
    for stay in waited:
        if stay.closed_at and stay.closed_at > start:
            index = min(bisect_left(times, stay.closed_at), STEPS - 1)
            ages[index] = max(ages[index], stay.closed_at - stay.due_at)
    backlog_now = round(sum(stay.weight for stay in waited if _end(stay) > past.now))
    backlog = _backlog_peaks(waited, times, step, past.is_sampled)
    backlog[-1] = max(backlog[-1], backlog_now)
    successes = [(_end(stay), stay.weight) for stay in past.stays if stay.succeeded]
    succeeded = per_step(pair for pair in successes if pair[0] >= start)
    return Series(times, backlog, ages, succeeded, per_step(past.setbacks), backlog_now, age_now)


def _backlog_peaks(
    stays: list[BacklogStay], times: list[float], step: float, is_sampled: bool
) -> list[float]:
    """Return the largest backlog in each interval of `step` seconds that ends at one of `times`.

    `stays` says when each effect was waiting. If `is_sampled`, it has only a sample of the effects,
    and each stands for many, which need not all have waited at the same time. So a peak that rests
    on only a few sampled effects is replaced by the interval's average.
    """
    changes: defaultdict[float, float] = defaultdict(float)
    for stay in stays:
        changes[stay.due_at] += stay.weight
        changes[_end(stay)] -= stay.weight
    coming = deque(sorted(changes.items()))
    believed = _FEWEST_SAMPLED * max((stay.weight for stay in stays), default=0) * is_sampled
    level, peaks = 0.0, list[float]()
    for end in times:
        while coming and coming[0][0] <= end - step:
            level += coming.popleft()[1]
        peak = average = level
        while coming and coming[0][0] <= end:
            at, change = coming.popleft()
            level += change
            peak, average = max(peak, level), average + change * (end - at) / step
        peaks.append(max(round(peak if peak >= believed else average), 0))
    return peaks


def _end(stay: BacklogStay) -> float:
    return stay.closed_at or math.inf


def charts(past: BacklogHistory, seconds: float) -> list[Chart]:
    """Return the three charts for the last `seconds`, ready for their template."""
    data, minutes = series(past, seconds), seconds / STEPS / 60
    form = "%b %d %H:%M" if seconds >= 86400 else "%H:%M"
    edges = f"{moment(past.now - seconds):{form}}", f"{moment(past.now - seconds / 2):{form}}"
    stamps = [f"{moment(at):%b %d %H:%M:%S} UTC" for at in data.times]

    def line(
        title: str, caption: str, now: float, values: list[float], top: float, say: _Format
    ) -> Chart:
        tips = [f"{stamp}: up to {say(value)}" for stamp, value in zip(stamps, values, strict=True)]
        scale = say(top), say(top / 2)
        return Chart(title, say(now), caption, scale, edges, _line(values, top), tips)

    good, bad = [n / minutes for n in data.succeeded], [n / minutes for n in data.setbacks]
    both = [a + b for a, b in zip(good, bad, strict=True)]
    top = _round_up(max(both))
    oldest = max(data.age)
    top_age = next((a for a in _ROUND_AGES if a >= oldest), _round_up(oldest / 86400) * 86400)
    top_backlog, duration = _round_up(max(data.backlog)), describe_duration
    return [
        line("Backlog", "waiting now", data.backlog_now, data.backlog, top_backlog, _count),
        line("Oldest pending", "since it fell due", data.age_now, data.age, top_age, duration),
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
    """Round `value` up to 2, 4, 6, 8 or 10 times a power of ten, for the top of an axis.

    The result is even, so that the label halfway up is a whole number.
    """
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
