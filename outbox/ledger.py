"""The handle on one installation's tables, shared by the box, the relay and operators' tools."""

import os
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, TypeAlias

from outbox.common.locks import preferably_alone
from outbox.config.settings import Settings
from outbox.db.adapters.transactions import Transactions
from outbox.db.database import Database
from outbox.db.sql import Program, T
from outbox.db.urls import DEFAULT_SCHEMA, own_url
from outbox.errors import DatabaseUnavailable, SettingsError
from outbox.model.keys import Key, check_name, effect_id, key_text
from outbox.recovery.witness import Witness
from outbox.store.delivery import marks, sites
from outbox.store.encryption import guard, ledger_keys
from outbox.store.recovery import restores
from outbox.store.recovery.clock_watch import ClockWatch
from outbox.store.schema import upgrade

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine
    from sqlalchemy.ext.asyncio import AsyncEngine

DatabaseLike: TypeAlias = "str | URL | Engine | AsyncEngine | Settings | None"


class Ledger:
    """Runs SQL programs on Onceward's tables in one database, over connections of its own.

    The tables' version is checked on first use.
    """

    def __init__(
        self,
        source: DatabaseLike,
        namespace: str | None = None,
        schema: str | None = None,
        encryption_keys: Sequence[str] | None = None,
    ) -> None:
        if source is None:
            source = Settings.load()
        self.settings = source if isinstance(source, Settings) else None
        if isinstance(source, Settings):
            namespace, schema = namespace or source.namespace, schema or source.schema
            encryption_keys = encryption_keys or source.encryption_keys
            source = source.database
        if namespace is not None:
            check_name(namespace, "namespace", SettingsError)
        self._given_namespace = namespace
        self._namespace: str | None = None
        # Without this lock, each of many threads that start together would open a connection.
        self._checking = threading.Lock()
        self.clock_watch = ClockWatch()
        open_database = (self.settings and self.settings.open_database) or Database
        self.database: Database = open_database(source, schema or DEFAULT_SCHEMA, self.clock_watch)
        self.layout = self.database.layout
        self.keyring = self.layout.keyring
        self.keyring.load(() if encryption_keys is None else encryption_keys)
        self.transactions = Transactions(self.database)
        self.sqlite_file = self.database.file
        self.times_closed = 0
        self._had_standby = False
        self._witnesses: dict[int, Witness] = {}
        self._file_site = sites.file_site(self.sqlite_file)

    @property
    def current(self) -> "Ledger":
        """The ledger to run programs on now. For a plain `Ledger`, that is the ledger itself.

        The Django app puts a proxy in place of the ledger. During tests, the proxy's `current` is a
        ledger on the test database.
        """
        return self

    @property
    def witness(self) -> Witness:
        """The object by which this process notices that the database has lost its commits.

        A forked child gets a new witness. The inherited one would expect the parent's marks, which
        the parent goes on to delete, and would take that for a restore.
        """
        if (pid := os.getpid()) not in self._witnesses:
            self._witnesses.setdefault(pid, Witness(self.sqlite_file, self._had_standby))
        return self._witnesses[pid]

    @property
    def is_checked(self) -> bool:
        return self._namespace is not None

    def check(self) -> str:
        """Return the installation's namespace, which is part of every effect's id.

        The first call reads it, and raises SchemaError if the tables are missing or have another
        version than this code.
        """
        if self._namespace is None:
            with preferably_alone(self._checking):
                if self._namespace is None:
                    namespace = upgrade.check(self.database, self._given_namespace)
                    self.transactions.learn_identity()
                    self._had_standby = self.database.run(marks.has_standby())
                    self.keyring.ledger_ids = self.database.run(ledger_keys.ids())
                    self._namespace = namespace
        return self._namespace

    def migrate(self) -> bool:
        """Create or upgrade the tables, and return whether anything changed."""
        if self.sqlite_file:
            self.database.close()  # test suites delete the file, and connections keep the old one
        changed = upgrade.migrate(self.database, self._given_namespace, self._namespace_in_file)
        self._namespace = None
        self.check()
        if changed:
            self.database.run(restores.accept_site(sites.file_site(self.sqlite_file)))
        if self.keyring.ids:
            # A database role that does not own the tables may call `migrate` too, and can't create
            # the triggers that refuse plain text. `outbox doctor` reports that they are missing.
            with nullcontext() if changed else suppress(DatabaseUnavailable):
                self.database.run(ledger_keys.add_own())
                self.database.run(guard.install_if_empty(self.layout))
        return changed

    def follow_file(self) -> None:
        """Reconnect if the SQLite file was replaced. Open connections still use the old one."""
        if (site := sites.file_site(self.sqlite_file)) != self._file_site:
            self.database.close()
            self._file_site = site

    def follow_namespace(self, stored: str) -> None:
        """Reload the installation's namespace if the database now has another than we remember.

        `stored` is the namespace that was just read from the database. It changes with `outbox
        detach`. Raises NamespaceMismatch if the settings name the old namespace.
        """
        if stored != self._namespace:
            self._namespace = None
            self.check()

    def close(self) -> None:
        self.times_closed += 1
        sign_off(self.witness, self.database)
        self.database.close()

    def run(self, program: Program[T]) -> T:
        self.check()
        return self.database.run(program)

    def effect_id(self, destination: str, key: Key) -> str:
        check_name(destination, "destination name")
        return effect_id(self.check(), destination, key_text(key))

    def _namespace_in_file(self) -> str | None:
        """Return outbox.toml's namespace if that file names this database, or else None."""
        with suppress(SettingsError):
            settings = Settings.load()
            is_same_database = own_url(settings.database) == self.database.url
            if is_same_database and settings.schema == self.layout.schema:
                return settings.namespace
        return None


def sign_off(witness: Witness, database: Database) -> None:
    """Record that this process has ended, so that relays won't wait for it after a failover."""
    if witness.is_awaited:
        with suppress(DatabaseUnavailable):
            database.run(witness.sign_off())
