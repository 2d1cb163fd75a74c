"""A PostgreSQL primary with a streaming standby, and a failover staged under real relays."""

import threading
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import psycopg

from tests.support.app import App
from tests.support.postgres import Postgres
from tests.support.provider import Provider
from tests.support.waiting import wait_until


class Replicated:
    """Two real servers. After `fail_over`, the primary's address leads to the promoted standby."""

    def __init__(self, *, synchronous):
        self.synchronous = synchronous
        self.primary, self.standby = Postgres(fsync="off"), Postgres(fsync="off")

    def __enter__(self):
        primary, standby = self.primary.__enter__(), self.standby
        try:
            self._attach(standby)
            if self.synchronous:
                primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
                primary.execute("SELECT pg_reload_conf()")
            wanted = [("streaming", "sync" if self.synchronous else "async")]
            wait_until(lambda: self._ask("state, sync_state FROM pg_stat_replication") == wanted)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.primary.__exit__()
        self.standby.__exit__()

    def url(self):
        return self.primary.url()

    def wait_for_standby(self):
        [(written,)] = self._ask("CAST(pg_current_wal_flush_lsn() AS text)")
        wait_until(lambda: self._ask(f"1 FROM pg_stat_replication WHERE flush_lsn >= '{written}'"))

    def fall_behind(self):
        """The standby has all that is committed now, and gets nothing more. Asynchronous only."""
        self.wait_for_standby()
        self.standby.crash()

    def fail_over(self, meanwhile=lambda: None):
        """Kill the primary, call `meanwhile`, promote the standby and give it the address."""
        primary, standby = self.primary, self.standby
        primary.crash()
        meanwhile()
        if not (standby.data / "postmaster.pid").exists():
            standby.start()
        standby.run("pg_ctl", "promote", "-w", "-D", standby.data)
        standby.run("pg_ctl", "stop", "-w", "-D", standby.data)
        standby.port = primary.port
        standby.start()

    @contextmanager
    def another_standby(self):
        other = Postgres(fsync="off")
        try:
            self._attach(other)
            self.wait_for_standby()
            yield
        finally:
            other.__exit__()

    def _attach(self, standby):
        standby.run("pg_basebackup", "-d", self.url(), "-D", standby.data, "-R", "-c", "fast", "-N")
        standby.start()

    def _ask(self, what):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(f"SELECT {what}").fetchall()


class FailoverCounts(NamedTuple):
    delivered: int  # by the provider's ledger
    duplicates: int
    unknown: int
    seconds_until_flowing: float | None  # after the new primary is up; None if nothing flowed


def stage_failover(folder, *, backlog=1000, relays=2, synchronous=True):
    """Fail over a quarter of the way through a backlog for HTTP with no contract, with no command.

    Calls are in flight when the primary dies. An asynchronous standby has missed every claim, and
    never heard of the relays.
    """
    arrivals, primary_is_dead = [], threading.Event()

    def answer(request):
        if request.method == "POST":
            arrivals.append(time.monotonic())
            if len(arrivals) > backlog // 4:
                primary_is_dead.wait(60)

    with (
        Replicated(synchronous=synchronous) as servers,
        Provider(answer) as provider,
        closing(App(servers.url(), folder)) as app,
    ):
        app.box.migrate()
        app.configure(ship={"url": provider.url})
        app.enqueue_many("ship", backlog)
        if not synchronous:
            servers.fall_behind()
        for _ in range(relays):
            app.spawn("relay")
        if synchronous:
            wait_until(lambda: len(witnesses(app)) == relays, timeout=60)
        wait_until(lambda: len(arrivals) > backlog // 4, timeout=60)

        servers.fail_over(meanwhile=primary_is_dead.set)
        up_at = time.monotonic()
        reconnect(app)
        wait_until(lambda: not {"pending", "running"} & app.counts("ship").keys(), timeout=120)
        return FailoverCounts(
            len(provider.ledger),
            len(provider.duplicates),
            app.counts("ship").get("unknown", 0),
            next((at - up_at for at in arrivals if at > up_at), None),
        )


def witnesses(app):
    """The names of the processes that have left a mark."""
    return {name for (name,) in app.sql("SELECT witness FROM outbox.marks WHERE token <> 0")}


def reconnect(app):
    app.engine.dispose()
    app.box.ledger.database.close()
