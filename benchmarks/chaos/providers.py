"""Loopback providers that keep their contracts and no more."""

import random
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from tests.support.provider import HANG_UP, Provider, Raw, Response

LEASE, TIMEOUT, SETTLE = 2.0, 1.0, 1.0
RETRY = {"first_delay": "50ms", "max_delay": "500ms"}
_LATE_STATUSES = {"applies late": 504, "answers 408": 408}  # the handler goes on working
MISHAPS = ("times out", "resets", *_LATE_STATUSES)
_SHARE_OF_MISHAPS = 0.1
_WORK = 0.005  # between applying and answering, so that calls are in flight when a fault comes


@dataclass(frozen=True)
class Contract:
    dedupes_for: float = 0.0
    has_lookup: bool = False
    settles: bool = True  # whether the contract is enough to settle every effect


CONTRACTS = {
    "dedupes": Contract(dedupes_for=3600),
    "forgets": Contract(dedupes_for=4, settles=False),
    "lookup": Contract(has_lookup=True),
    "nothing": Contract(settles=False),
}


class Unreliable(Provider):
    """`numbers` is its ledger: what each request that it applied carried, in order."""

    def __init__(self, contract: Contract, seed: str) -> None:
        super().__init__()
        self.contract, self.mishaps = contract, set()
        self.numbers: list[int] = []
        self.happened: Counter[str] = Counter()
        self._chance, self._guard = random.Random(seed), threading.Lock()
        self._applied_at: dict[str, float] = {}

    def destination(self) -> dict[str, object]:
        table: dict[str, object] = {"url": self.url, "proxy": "", "timeout": TIMEOUT}
        table |= {"concurrency": 8, "retry": RETRY}
        if self.contract.dedupes_for:
            table["dedupes_for"] = self.contract.dedupes_for
        if self.contract.has_lookup:
            table["lookup"] = {"url": self.lookup_url, "settle": SETTLE}
        return table

    def apply(self, request) -> None:
        with self._guard:
            now, before = time.monotonic(), self._applied_at.get(request.key)
            if before is not None and now - before < self.contract.dedupes_for:
                self.happened["repeats dropped"] += 1
            else:
                self._applied_at[request.key] = now
                self.numbers.append(request.json["n"])

    def _answer(self, request):
        if request.method == "HEAD":  # a relay's health check
            return Response(200)
        if request.method == "GET":
            return Response(200 if request.key in self._applied_at else 404, {"id": request.key})
        mishaps, chance = sorted(self.mishaps), self._chance
        mishap = chance.choice(mishaps) if mishaps and chance.random() < _SHARE_OF_MISHAPS else None
        if mishap:
            self.happened[mishap] += 1
        if mishap in _LATE_STATUSES:
            # After its answer, and within settle, or within the timeout where there is no settle.
            threading.Timer(chance.uniform(0.1, 0.5) * SETTLE, self.apply, [request]).start()
            return Response(_LATE_STATUSES[mishap])
        if not mishap or chance.random() < 0.5:
            self.apply(request)
        time.sleep(TIMEOUT + 0.2 if mishap == "times out" else _WORK)
        if mishap == "resets":
            return Raw(self._reset(request.connection))
        return HANG_UP if mishap else Response(201, {})

    def _reset(self, port: int):
        for connection in self._sockets.copy():
            with suppress(OSError):
                if connection.getpeername()[1] == port:
                    connection.setsockopt(
                        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                    )
        yield from ()
