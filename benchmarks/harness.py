"""What workloads share: services, payloads, worker processes and the clock around a drain."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, Protocol, TypeVar

import psycopg

from tests.support.postgres import Postgres

T = TypeVar("T")
ROOT = Path(__file__).parent.parent
BULK_ROWS = 1000
IN_FLIGHT = 64
_PATIENCE = 600


@dataclass(frozen=True)
class Workload:
    """A contender is given an empty database's URL, and returns its figure."""

    name: str
    what: str
    unit: str
    reference: str  # the contender that ratios are taken against
    contenders: Mapping[str, Callable[["Bench", str], float]]


class Receiver(Protocol):
    """Counts deliveries where they arrive."""

    def count(self) -> int: ...


class Bench:
    def __init__(self, services: ExitStack, scale: float) -> None:
        self._services, self._scale = services, scale
        self._started: dict[object, Any] = {}
        self.notes: dict[str, float] = {}  # side figures of the contender that is running
        self.folder = Path(services.enter_context(tempfile.TemporaryDirectory()))

    def size(self, usual: int) -> int:
        return max(1, round(usual * self._scale))

    def service(self, kind: Callable[[], AbstractContextManager[T]]) -> T:
        """Started at first use, and kept for the whole run."""
        if kind not in self._started:
            self._started[kind] = self._services.enter_context(kind())
        return self._started[kind]

    @contextmanager
    def database(self) -> Iterator[str]:
        server = self.service(Postgres)  # default settings, so fsync is on
        url = server.create_database()
        try:
            yield url
        finally:
            server.drop_database(url)

    @contextmanager
    def process(self, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        environment = os.environ | {"PYTHONPATH": str(ROOT), "BENCH_FOLDER": str(self.folder)}
        with subprocess.Popen(
            [sys.executable, *arguments], cwd=self.folder, env=environment
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def wait_for(
        self,
        process: subprocess.Popen[bytes],
        condition: Callable[[], object],
        pause: float = 0.005,
    ) -> float:
        """Returns the time at which the condition was seen to hold."""
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{process.args} exited or stalled")
            time.sleep(pause)
        return time.monotonic()


def payload(number: int, size: int = 256) -> dict[str, Any]:
    """An event of `size` bytes as json.dumps writes it."""
    length = size - 78 - len(str(number))
    # PostgreSQL compresses large values, and would make short work of one repeated letter.
    padding = "x" * length if size < 2000 else Random(number).randbytes(length // 2).hex()
    return {"i": number, "type": "order.created", "amount": 1999, "currency": "EUR", "pad": padding}


def batches(count: int, rows: int = BULK_ROWS) -> Iterator[range]:
    return (range(at, min(at + rows, count)) for at in range(0, count, rows))


def peak_megabytes(pid: int) -> float:
    """Of a process and its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return own + sum(peak_megabytes(int(child)) for child in children)


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def time_drain(
    bench: Bench,
    url: str,
    worker: list[str],
    receiver: Receiver,
    count: int,
    unfinished: str,
) -> float:
    """Effects a second, from the first delivery until the database has every outcome."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ANALYZE")
        connection.execute("CHECKPOINT")
        before = receiver.count()
        with bench.process(*worker) as process:
            wait_for = partial(bench.wait_for, process)
            began = wait_for(lambda: receiver.count() > before, 0.002)
            wait_for(lambda: receiver.count() >= before + count, 0.02)
            ended = wait_for(lambda: connection.execute(unfinished).fetchone() == (False,))
            bench.notes["MB"] = peak_megabytes(process.pid)
    if (delivered := receiver.count() - before) != count:
        raise RuntimeError(f"{worker} delivered {delivered} of {count}")
    return count / (ended - began)
