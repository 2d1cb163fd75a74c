"""A thread that checks every two seconds whether the database has failed over to a standby.

After a failover, each process that claimed effects must vouch that the new primary still has that
process's mark (see `outbox.recovery.witness`). This thread does that for a process that is idle
between `once` calls. If the database has no standby, the thread ends soon after the last call.

This is not the thread that renews leases, because a slow check must not let leases lapse, and a
stuck renewal must not delay the vouching.
"""

import atexit
import threading
import time
from contextlib import suppress
from weakref import WeakKeyDictionary, ref

from idempotency.serialization.results import log
from outbox.common.redaction import describe_error, safe_detail
from outbox.common.threads import after_fork
from outbox.db.database import Database
from outbox.db.dialects import Capability
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger, sign_off
from outbox.recovery.witness import Witness

_INTERVAL = 2.0  # well inside `failovers.GRACE`

# The ledgers that have a thread. The value is `times_closed` as of the latest call, which shows
# whether the box was closed since. It is None if no call was made since the last check.
_watched: WeakKeyDictionary[Ledger, int | None] = WeakKeyDictionary()
# Witnesses whose database has a standby. Each must record that it has gone (`sign_off`), even after
# its box has been garbage-collected, or a failover would wait for its confirmation.
_beating: dict[Witness, Database] = {}
_lock = threading.Lock()


def start_heartbeat(ledger: Ledger) -> None:
    """Note that a call was made, and start the ledger's failover-checking thread if it has none."""
    if not ledger.layout.supports(Capability.SERVER):  # only a server can have a standby
        return
    if ledger.database.is_for_tests:  # the thread would use the connection of a later test
        return
    with _lock:
        has_thread = ledger in _watched
        _watched[ledger] = ledger.times_closed
        if (witness := ledger.witness).is_beating:
            _beating[witness] = ledger.database
    if not has_thread:
        name, arguments = "outbox-witness", (ref(ledger), witness)
        with suppress(RuntimeError):  # no thread starts while the interpreter shuts down
            threading.Thread(target=_beat, args=arguments, name=name, daemon=True).start()


def _beat(ledger_ref: ref[Ledger], witness: Witness) -> None:
    """Check for a failover every two seconds, until the ledger is closed, collected or idle.

    An idle ledger ends the checks only if its database has no standby.
    """
    opened_as = None
    while True:
        time.sleep(_INTERVAL)
        if (ledger := ledger_ref()) is None:
            if database := _beating.pop(witness, None):
                sign_off(witness, database)
            return
        with _lock:
            called, _watched[ledger] = _watched[ledger], None
            opened_as = opened_as if called is None else called
            is_needed = called is not None or witness.is_beating
            if not is_needed or opened_as != ledger.times_closed:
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
            if not ledger.witness.has_looked:  # so that short-lived processes prune old marks too
                ledger.database.run(ledger.witness.look())
        _beating[ledger.witness] = ledger.database
    for witness, database in list(_beating.items()):
        sign_off(witness, database)


def _reset() -> None:
    global _lock
    _lock = threading.Lock()
    _watched.clear()
    _beating.clear()


after_fork(_reset)
