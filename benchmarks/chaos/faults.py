"""Each fault begins, lasts and is repaired within one call. Faults of different parts overlap."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import psycopg

from benchmarks.chaos.broker import Broker
from benchmarks.chaos.processes import Supervised
from benchmarks.chaos.providers import LEASE, MISHAPS, Unreliable
from tests.support.database_proxy import Proxy
from tests.support.postgres import SteppablePostgres
from tests.support.shifted_clock import ShiftedClock

# Past the lease. A much longer freeze just before a send is one of the stated limits.
FREEZE = LEASE + 1
CLOCK_STEP = 60  # longer than the lease, settle and the shorter window for repeats


@dataclass
class Database:
    server: SteppablePostgres
    proxy: Proxy

    def start(self) -> None:
        for _ in range(20):
            with suppress(RuntimeError):  # another connection can borrow its port for a moment
                return self.server.start()
        return self.server.start()


@dataclass
class Providers:
    http: dict[str, Unreliable]
    kafka: Broker


def kill(process: Supervised, _chance: Random) -> None:
    process.send(signal.SIGKILL)
    process.wait()
    process.start()


def terminate(process: Supervised, _chance: Random, variables=None) -> None:
    process.send(signal.SIGTERM)
    if (status := process.wait()) not in (0, -signal.SIGTERM):
        said = process.output[-3000:]
        raise RuntimeError(f"{process.name} answered SIGTERM with status {status}:\n{said}")
    process.start(variables)


def freeze(process: Supervised, _chance: Random) -> None:
    process.send(signal.SIGSTOP)
    time.sleep(FREEZE)
    process.send(signal.SIGCONT)


def skew(relay: Supervised, chance: Random) -> None:
    """The relay comes back with a wrong clock, and keeps it until its next restart."""
    seconds = chance.choice([-86400, -3600, -30, 30, 3600, 86400])
    clock = ShiftedClock(Path(tempfile.mkdtemp(dir=relay.folder)))
    clock.step(seconds)
    command = [sys.executable, "-S", "-c", "import time; print(time.time())"]
    seen = float(subprocess.check_output(command, env=os.environ | clock.variables)) - time.time()
    if abs(seen - seconds) > 10:
        raise RuntimeError(f"A process's clock was off by {seen:.0f} s, not by {seconds} s.")
    terminate(relay, chance, clock.variables)


def crash(database: Database, chance: Random) -> None:
    database.server.crash()
    time.sleep(chance.uniform(0, LEASE))
    database.start()


def restart(database: Database, _chance: Random) -> None:
    database.server.run("pg_ctl", "stop", "-w", "-D", database.server.data, "-m", "fast")
    database.start()


def go_silent(database: Database, chance: Random) -> None:
    """Afterwards the held bytes arrive, or a commit's acknowledgement is cut off."""
    database.proxy.flowing.clear()
    time.sleep(FREEZE)
    database.proxy.cut_answer = chance.choice([None, b"COMMIT"])
    database.proxy.flowing.set()


def step_clock(seconds: int, database: Database, _chance: Random) -> None:
    """The clock stays there until the next step."""
    database.server.step_clock(seconds)


def fill_disk(database: Database, _chance: Random) -> None:
    """With a file size limit of 0 every write fails, the WAL's too, and the server goes down."""
    server = database.server
    with psycopg.connect(server.url(), autocommit=True) as probe:
        postmaster = int((server.data / "postmaster.pid").read_text().split()[0])
        others = [pid for (pid,) in probe.execute("SELECT pid FROM pg_stat_activity")]
        owner = server.data.stat().st_uid
        limit = 'for pid; do prlimit --fsize=0 --pid "$pid"; done'
        command = ["sh", "-c", limit, "sh", *map(str, [postmaster, *others])]
        subprocess.run(command, user=owner, capture_output=True)  # some have just ended
        with suppress(psycopg.Error):
            probe.execute("UPDATE goal SET n = n")
            raise RuntimeError("The server can still write under a file size limit of 0.")
    time.sleep(LEASE)
    with suppress(RuntimeError):  # it has usually given up by itself
        server.crash()
    while _is_running(postmaster):
        time.sleep(0.05)
    (server.data / "postmaster.pid").unlink(missing_ok=True)
    database.start()


def _is_running(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def misbehave(mishap: str, providers: Providers, _chance: Random) -> None:
    """It lasts longer if other faults keep the relays from meeting it."""

    def count() -> int:
        return sum(provider.happened[mishap] for provider in providers.http.values())

    before, give_up_at = count(), time.monotonic() + 4 * FREEZE
    for provider in providers.http.values():
        provider.mishaps.add(mishap)
    time.sleep(FREEZE)
    while count() == before and time.monotonic() < give_up_at:
        time.sleep(0.1)
    for provider in providers.http.values():
        provider.mishaps.remove(mishap)


def throttle(providers: Providers, _chance: Random) -> None:
    providers.kafka.throttle(FREEZE)


_SIGNALS = {"SIGKILL": kill, "SIGSTOP": freeze, "SIGTERM": terminate}
FAULTS: dict[str, dict[str, Callable[..., None]]] = {
    "relay": _SIGNALS | {"skewed clock": skew},
    "writer": _SIGNALS,
    "database": {
        "crash": crash,
        "restart": restart,
        "silence": go_silent,
        "full disk": fill_disk,
        "clock forward": partial(step_clock, CLOCK_STEP),
        "clock back": partial(step_clock, -CLOCK_STEP),
    },
    "provider": {mishap: partial(misbehave, mishap) for mishap in MISHAPS}
    | {"Kafka quota": throttle},
}
