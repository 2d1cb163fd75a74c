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

from idempotency.values import log
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger
from outbox.secrets import describe_error, safe_detail

_INTERVAL = 2.0  # well inside `failovers.GRACE`

# Each ledger that has a thread, with its `times_closed` at its latest call since the last look.
_watched: WeakKeyDictionary[Ledger, int | None] = WeakKeyDictionary()
_lock = threading.Lock()


def keep_watch(ledger: Ledger) -> None:
    if not ledger.layout.postgresql:
        return
    with _lock:
        has_thread = ledger in _watched
        _watched[ledger] = ledger.times_closed
    if not has_thread:
        name, arguments = "outbox-witness", (ref(ledger),)
        with suppress(RuntimeError):  # no thread starts while the interpreter shuts down
            threading.Thread(target=_watch, args=arguments, name=name, daemon=True).start()


def _watch(weak: ref[Ledger]) -> None:
    opened_as = None
    while True:
        time.sleep(_INTERVAL)
        if (ledger := weak()) is None:
            return
        with _lock:
            called, _watched[ledger] = _watched[ledger], None
            opened_as = opened_as if called is None else called
            is_wanted = called is not None or ledger.witness.is_beating
            if not is_wanted or opened_as != ledger.times_closed:
                del _watched[ledger]
                return
        try:
            ledger.database.run(ledger.witness.look(keeps_watch=True))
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
            ledger.database.run(ledger.witness.sign_off())


def _start_afresh() -> None:
    global _lock
    _lock = threading.Lock()
    _watched.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
