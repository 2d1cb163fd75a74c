"""The thread by which a caller's process stays a witness between its calls.

It matters only on PostgreSQL with a standby, where it lets an idle process vouch for a failover.
With no standby it ends one look after the last call.
"""

import atexit
import os
import threading
import time
from contextlib import suppress
from weakref import WeakKeyDictionary, ref

from idempotency.serialization.results import log
from outbox.common.redaction import describe_error, safe_detail
from outbox.db.database import Database
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger, sign_off
from outbox.recovery.witness import Witness

_INTERVAL = 2.0  # well inside `failovers.GRACE`

# Each ledger that has a thread, with its `times_closed` at its latest call since the last look.
_watched: WeakKeyDictionary[Ledger, int | None] = WeakKeyDictionary()
# Those that beat. They must sign off even if their box is dropped, as when a `main` returns.
_beating: dict[Witness, Database] = {}
_lock = threading.Lock()


def keep_watch(ledger: Ledger) -> None:
    if not ledger.layout.postgresql:
        return
    with _lock:
        has_thread = ledger in _watched
        _watched[ledger] = ledger.times_closed
        if (witness := ledger.witness).is_beating:
            _beating[witness] = ledger.database
    if not has_thread:
        name, arguments = "outbox-witness", (ref(ledger), witness)
        with suppress(RuntimeError):  # no thread starts while the interpreter shuts down
            threading.Thread(target=_watch, args=arguments, name=name, daemon=True).start()


def _watch(weak: ref[Ledger], witness: Witness) -> None:
    opened_as = None
    while True:
        time.sleep(_INTERVAL)
        if (ledger := weak()) is None:
            if database := _beating.pop(witness, None):
                sign_off(witness, database)
            return
        with _lock:
            called, _watched[ledger] = _watched[ledger], None
            opened_as = opened_as if called is None else called
            is_wanted = called is not None or witness.is_beating
            if not is_wanted or opened_as != ledger.times_closed:
                del _watched[ledger]
                _beating.pop(witness, None)
                return
            if witness.is_beating:
                _beating[witness] = ledger.database
        try:
            ledger.database.run(witness.look(keeps_watch=True))
        except DatabaseUnavailable:
            pass
        except Exception as error:
            log.error("A check for a failover failed: %s", safe_detail(describe_error(error)))
        del ledger


@atexit.register
def _sign_off() -> None:
    for ledger, opened_as in list(_watched.items()):
        if opened_as not in (None, ledger.times_closed):
            continue
        with suppress(DatabaseUnavailable):
            if not ledger.witness.has_looked:  # if all processes are brief, this prunes their marks
                ledger.database.run(ledger.witness.look())
        _beating[ledger.witness] = ledger.database
    for witness, database in list(_beating.items()):
        sign_off(witness, database)


def _start_afresh() -> None:
    global _lock
    _lock = threading.Lock()
    _watched.clear()
    _beating.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
