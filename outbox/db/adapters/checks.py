"""The checks that every adapter makes on a transaction before writing in it.

The connection must not autocommit, and must lead to the outbox's own database.
"""

import threading
from pathlib import Path

from outbox.common.locks import preferably_alone
from outbox.db.database import Database
from outbox.db.dialects import Capability
from outbox.db.sql import Program, Sql
from outbox.errors import NoTransaction, WrongDatabase

# Unlike anything stored in a database, this tells the database from a copy of it.
_IDENTITY = Sql("{delivery.database_identity}")
MARK_TWO_PHASE = Sql("{delivery.mark_two_phase}", Capability.SERVER)


class DatabaseIdentity:
    """Tells whether a connection of the application leads to the outbox's own database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.value: object = None
        # Without this lock, each of many threads would open a connection to learn the same thing.
        self._learning = threading.Lock()

    def learn(self) -> None:
        """Read and remember the identity of the outbox's database, over our own connection."""
        self.value = self._database.run(self._read())

    def check_backend(self, name: str) -> None:
        """Raise WrongDatabase unless the outbox is on this kind of database, such as "sqlite"."""
        if name != self._database.layout.dialect.name:
            raise self._wrong_database()

    def check(self) -> Program[None]:
        """Raise WrongDatabase if the connection that runs this program leads elsewhere."""
        theirs = yield from self._read()
        if theirs != self.value:
            with preferably_alone(self._learning):
                if theirs != self.value:
                    self.learn()  # the server may have restarted or failed over
        if theirs != self.value:
            raise self._wrong_database()

    def _read(self) -> Program[object]:
        main, *_attached = yield _IDENTITY()
        is_server = self._database.layout.supports(Capability.SERVER)
        return tuple(main) if is_server else Path(main[2]).resolve()

    def _wrong_database(self) -> WrongDatabase:
        return WrongDatabase(
            f"This transaction is on another database than the outbox ({self._database}), so the "
            "two could not commit together. Build the Outbox on the transaction's database."
        )


def autocommit_error(fix: str) -> NoTransaction:
    return NoTransaction(
        "This connection autocommits and has no open transaction, so the write could outlive "
        f"a failure of the work that it belongs to. {fix}"
    )
