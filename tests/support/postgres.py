"""A throw-away PostgreSQL server on loopback."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg

from tests.support.shifted_clock import ShiftedClock
from tests.support.waiting import wait_until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def programs():
    """The folder with initdb and pg_ctl: OUTBOX_TEST_PG_BIN, PATH, or Debian's."""
    on_path = shutil.which("initdb")
    folders = [
        os.environ.get("OUTBOX_TEST_PG_BIN"),
        on_path and Path(on_path).resolve().parent,
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    ]
    for folder in filter(None, folders):
        if (Path(folder) / "initdb").exists():
            return Path(folder)
    raise RuntimeError("PostgreSQL's server programs are missing. scripts/test installs them.")


class Postgres:
    def __init__(self, **settings):
        self.port = None  # until it first starts
        self.folder = Path(tempfile.mkdtemp(prefix="onceward-pg-"))
        self.data = self.folder / "data"
        self.environment = dict(os.environ)
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "max_connections": 300,
            **settings,
        }

    def __enter__(self):
        self.run("initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N")
        try:
            self._start_on_a_free_port()
        except RuntimeError:  # another process can take the port first
            self._start_on_a_free_port()
        return self

    def _start_on_a_free_port(self):
        self.port = None
        self.start()

    def __exit__(self, *_):
        if (self.data / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        self.port = self.port or free_port()
        settings = {"port": self.port, **self._settings}
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        self.run("pg_ctl", "start", "-w", "-D", self.data, "-l", self.folder / "log", "-o", options)

    def crash(self):
        self.run("pg_ctl", "stop", "-w", "-D", self.data, "-m", "immediate")

    def run(self, program, *arguments):
        command = [str(programs() / program), *map(str, arguments)]
        done = subprocess.run(
            command,
            user=self.user,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = self.folder / "log"
            tail = log.read_text(errors="replace")[-2000:] if log.exists() else ""
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}{tail}")

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self, options="", template=None):
        """`template` is the URL of a database to copy."""
        name = f"test_{uuid4().hex[:12]}"
        if template:
            options += f" TEMPLATE {_name(template)}"
            if int((self.data / "PG_VERSION").read_text()) >= 15:
                options += " STRATEGY FILE_COPY"  # quicker, and all that earlier versions have
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def direct(self, url):
        return re.sub(r":\d+/", f":{self.port}/", url)

    def copy_database(self, url):
        self.end_sessions(url)  # a pooler keeps some when its clients have left
        self.execute(f"CREATE DATABASE {_name(url)}_copy TEMPLATE {_name(url)}")
        return f"{url}_copy"

    def begin_outage(self, url):
        self.execute(f"ALTER DATABASE {_name(url)} ALLOW_CONNECTIONS false")
        self.end_sessions(url)

    def end_outage(self, url):
        self.execute(f"ALTER DATABASE {_name(url)} ALLOW_CONNECTIONS true")
        wait_until(lambda: _answers(url))  # a pooler takes a moment to notice

    def end_sessions(self, url):
        sessions = f"FROM pg_stat_activity WHERE datname = '{_name(url)}'"
        self.execute(f"SELECT pg_terminate_backend(pid, 10000) {sessions}")

    def drop_database(self, url):
        self.execute(f"DROP DATABASE IF EXISTS {_name(url)} WITH (FORCE)")

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)


class SteppablePostgres(Postgres):
    """A server whose wall clock can be stepped while it runs. The machine's clock is untouched."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self._clock = ShiftedClock(self.folder)
        self.environment |= self._clock.variables

    def step_clock(self, seconds):
        """Move the clock forward, or back if `seconds` is negative. Restarts keep the offset."""
        self._clock.step(seconds)


def _name(url):
    return url.rpartition("/")[2]


def _answers(url):
    try:
        with psycopg.connect(url, autocommit=True) as connection:
            return connection.execute("SELECT true").fetchone()
    except psycopg.OperationalError:
        return False
