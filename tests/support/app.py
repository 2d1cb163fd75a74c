"""An application with an outbox, in a folder of its own, as a user would have it."""

import json
import subprocess
import sys
import textwrap

from sqlalchemy import create_engine, text

from outbox import Intent, Outbox, Settings
from outbox.operations import Operations
from relay import Relay

QUICK_RETRY = {"first_delay": "20ms", "max_delay": "100ms"}


class App:
    def __init__(self, url, folder, *, owner=None):
        """`owner` is the App that runs `sql`, if this one's role may not."""
        self.url, self.folder = url, folder
        self.on_postgresql = url.startswith("postgresql")
        self.engine = create_engine(self.url_for("psycopg", "pysqlite"))
        self.owner = owner or self
        self.box = Outbox(self.engine, namespace="test")
        self.operations = Operations(self.box.ledger)
        self._processes = []

    def url_for(self, postgresql_driver, sqlite_driver):
        driver = postgresql_driver if self.on_postgresql else sqlite_driver
        return self.url.replace("://", f"+{driver}://", 1)

    def enqueue(self, destination, key, payload=None, **options):
        with self.engine.begin() as tx:
            content = {"key": key} if payload is None else payload
            return self.box.enqueue(tx, destination, content, key=key, **options)

    def enqueue_many(self, destination, count, ordering_key=lambda n: None):
        """Effects with the keys "0", "1", ... and the payloads {"n": 0}, {"n": 1}, ..."""
        intents = [Intent({"n": n}, str(n), ordering_key=ordering_key(n)) for n in range(count)]
        with self.engine.begin() as tx:
            return self.box.enqueue_many(tx, destination, intents)

    def state(self, destination, key):
        return self.box.get(destination, key).state

    def counts(self, destination):
        counts = self.operations.status([destination]).destinations[destination]
        return {state.value: count for state, count in counts.items() if count}

    def history(self, destination, key):
        return [event.kind for event in self.operations.story(destination, key).history]

    def sql(self, statement, **parameters):
        """Run a statement. `outbox.` before a table's name works on both databases."""
        if not self.on_postgresql:
            statement = statement.replace("outbox.", "outbox_")
        with self.owner.engine.begin() as tx:
            result = tx.execute(text(statement), parameters)
            return result.all() if result.returns_rows else None

    def settings(self, lease="15s", **destinations):
        """Retries are quick, and a destination with a `call` or a `url` needs no `type`."""
        tables = {
            name: {"type": "python" if "call" in table else "http", "retry": QUICK_RETRY} | table
            for name, table in destinations.items()
        }
        relay = {"lease": lease, "poll": "50ms"}
        return Settings(
            self.url, namespace="test", relay=relay, destinations=tables, folder=self.folder
        )

    def relay(self, **settings):
        return Relay(self.settings(**settings))

    async def drain(self, **settings):
        await self.relay(**settings).run(drain=True)

    def configure(self, **settings):
        """Write the outbox.toml that `cli` and `spawn` use."""
        built = self.settings(**settings)
        self.write_settings(built.destinations, built.relay)

    def write_settings(self, destinations, relay):
        values = {"database": self.url, "namespace": "test"}
        values |= {"relay": relay, "destinations": destinations}
        self.write("outbox.toml", "".join(f"{n} = {_toml(v)}\n" for n, v in values.items()))

    def write(self, name, content):
        (self.folder / name).write_text(textwrap.dedent(content))

    def cli(self, *arguments, expect=0, **options):
        command = [sys.executable, "-m", "relay.cli", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=100, **options
        )
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def spawn(self, *arguments, **options):
        """A real `outbox` process, killed after the test. Its output goes to the test's."""
        return self.spawn_python("-m", "relay.cli", *arguments, **options)

    def spawn_python(self, *arguments, **options):
        process = subprocess.Popen([sys.executable, *arguments], cwd=self.folder, **options)
        self._processes.append(process)
        return process

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()
        self.box.close()
        self.engine.dispose()


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f'"{name}" = {_toml(v)}' for name, v in value.items()) + " }"
    return json.dumps(value)
