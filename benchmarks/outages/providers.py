"""Trouble at the provider: bad effects, a wrong route, outages and a provider that fails often."""

import random
import time

from benchmarks.outages.stage import Figure, Stage, seconds_until
from tests.support.provider import Response
from tests.support.waiting import wait_until


def _answer_bad_ones_with(stage: Stage, response: Response) -> None:
    stage.provider.script = lambda request: response if request.json["kind"] == "bad" else None


def _good_between_bad(stage: Stage, status: int, limit: float, **contract: str) -> list[Figure]:
    _answer_bad_ones_with(stage, Response(status))
    stage.configure(ship={"url": stage.provider.url, **contract})
    stage.enqueue("bad", range(100))
    stage.enqueue("good", range(200))
    stage.enqueue("bad", range(100, 200))
    stage.start_relay()
    return [seconds_until("all 200 delivered in", lambda: stage.applied("good") == 200, limit)]


def rejected(stage: Stage) -> list[Figure]:
    """100 effects answered 422, 200 good, 100 more 422"""
    return _good_between_bad(stage, 422, 10)


def always_500(stage: Stage) -> list[Figure]:
    """The same with always-500 and `dedupes_for`"""
    return _good_between_bad(stage, 500, 30, dedupes_for="24h")


def retry_after(stage: Stage) -> list[Figure]:
    """5 effects with `Retry-After: 3600`, then good ones"""
    _answer_bad_ones_with(stage, Response(429, headers={"Retry-After": "3600"}))
    stage.configure(ship={"url": stage.provider.url})
    stage.enqueue("bad", range(5))
    stage.start_relay()
    wait_until(lambda: len(stage.provider.writes) == 5)
    stage.enqueue("good", range(50))
    flowing = seconds_until("all delivered in", lambda: stage.applied("good") == 50, 15)
    return [flowing, Figure("early retries", len(stage.provider.writes) - 55, 0)]


def wrong_route(stage: Stage) -> list[Figure]:
    """404 to all of 1,000 effects, for a minute"""
    stage.provider.script = lambda _: Response(404)
    stage.configure(ship={"url": stage.provider.url})
    stage.enqueue("good", range(1000))
    stage.start_relay()
    wait_until(lambda: len(stage.provider.health_checks) >= (3 if stage.short else 32), timeout=120)
    return [Figure("failed", stage.count("failed"), 48)]


def _outage(stage: Stage, status: int) -> list[Figure]:
    provider, numbers = stage.provider, iter(range(10**6))

    def write_for(seconds: float) -> None:
        began = time.monotonic()
        for tick in range(int(seconds * 20)):
            stage.enqueue("good", [next(numbers)])
            time.sleep(max(0, began + (tick + 1) / 20 - time.monotonic()))

    stage.configure(ship={"url": provider.url})
    stage.start_relay()
    write_for(1)
    wait_until(lambda: stage.count("succeeded") == 20)
    provider.script, provider.root_status = lambda _: Response(status), status
    if stage.short:  # one at a time, as a busy machine would have many in flight at the onset
        for count in range(1, 6):
            stage.enqueue("good", [next(numbers)])
            wait_until(lambda count=count: stage.count("unknown") == count)
    write_for(3 if stage.short else 60)
    provider.script, provider.root_status = None, 404
    settled = {"succeeded", "unknown"}
    back = seconds_until("backlog gone in", lambda: stage.app.counts("ship").keys() <= settled, 10)
    return [Figure("unknown", stage.count("unknown"), 8), back]


def outage_502(stage: Stage) -> list[Figure]:
    """No contract, 60 s of 502 at 20 a second"""
    return _outage(stage, 502)


def outage_503(stage: Stage) -> list[Figure]:
    """The same with 503"""
    return _outage(stage, 503)


def one_in_three(stage: Stage) -> list[Figure]:
    """No contract, a backlog of 1,500, and for a minute one request in three gets 502"""
    provider, chance, in_flight = stage.provider, random.Random(1), []
    is_flaky, most_in_flight = True, 0

    def answer(request: object) -> Response | None:
        nonlocal most_in_flight
        in_flight.append(request)
        most_in_flight = max(most_in_flight, len(in_flight))
        time.sleep(0.05 if is_flaky else 0.2)
        in_flight.pop()
        return Response(502) if is_flaky and chance.random() < 1 / 3 else None

    provider.script = answer
    stage.configure(ship={"url": provider.url})
    stage.enqueue("good", range(1500))
    stage.start_relay()
    wait_until(lambda: provider.writes)
    if stage.short:
        wait_until(lambda: stage.count("unknown") >= 34, timeout=60)
        return [Figure("sent", len(provider.writes), 250)]
    time.sleep(60)
    is_flaky, most_in_flight, unknown = False, 0, stage.count("unknown")
    full_speed = seconds_until("32 calls at once after", lambda: most_in_flight == 32, 30)
    return [Figure("unknown", unknown, 64), full_speed]
