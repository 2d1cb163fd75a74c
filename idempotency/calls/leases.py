"""The thread that renews the leases of running `once` calls, and retries their failed writes."""

import atexit
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol
from weakref import WeakKeyDictionary, WeakSet, ref

from idempotency.serialization.results import log
from outbox.common.clock import clock
from outbox.common.redaction import describe_error, safe_detail
from outbox.common.threads import after_fork
from outbox.config.parsing import Duration
from outbox.config.policies import Retry
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger
from outbox.model.claims import Claim
from outbox.store.delivery import claims

RECONNECT = Retry(first_delay=Duration(0.02), max_delay=Duration(1))
_LINGER = 2.0  # seconds that an idle thread waits for new work before it ends


class Renewable(Protocol):
    """The part of `CallerAttempt` that the lease renewer uses."""

    claim: Claim
    renew_at: float

    def report_still_running(self) -> None: ...


class LeaseRenewer:
    """Renews the leases of one ledger's running calls, and retries writes that had to be put off.

    It works in a thread of its own, so a blocked event loop can't make a lease lapse.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ref(ledger)
        self._attempts: WeakSet[Renewable] = WeakSet()
        self._deferred: deque[Callable[[], object]] = deque()
        self._changed = threading.Condition()
        self._wakes_at: float | None = None  # None while there is no thread

    def add(self, attempt: Renewable) -> None:
        with self._changed:
            self._attempts.add(attempt)
            self._wake_by(attempt.renew_at)

    def remove(self, attempt: Renewable) -> None:
        with self._changed:
            self._attempts.discard(attempt)

    def defer(self, write: Callable[[], object]) -> None:
        """Queue a database write, which the thread retries until the database takes it."""
        with self._changed:
            self._deferred.append(write)
            self._wake_by(clock())

    def flush(self) -> bool:
        """Retry the writes that callers had to put off. Return False if the database is down."""
        for write in list(self._deferred):
            try:
                _write_or_log(write)  # harmless if another thread is making it too
            except DatabaseUnavailable:
                with self._changed:  # a write that always fails must not block the rest
                    self._deferred.rotate(-1)
                return False
            with self._changed, suppress(ValueError):
                self._deferred.remove(write)
        return True

    def _wake_by(self, moment: float) -> None:
        if self._wakes_at is None:
            threading.Thread(target=self._serve, name="outbox-leases", daemon=True).start()
        elif moment >= self._wakes_at:
            return
        self._wakes_at = moment
        self._changed.notify()

    def _serve(self) -> None:
        failures = 0
        while self._wait_for_work():
            try:
                self._renew()
                if self.flush():
                    failures = 0
                    continue
            except DatabaseUnavailable:
                pass
            except Exception as error:  # without this thread, every later lease would lapse
                log.error("Leases could not be renewed: %s", safe_detail(describe_error(error)))
            failures += 1
            time.sleep(RECONNECT.delay_after(failures))

    def _wait_for_work(self) -> bool:
        """Wait until a lease needs renewing or a write is queued, and then return True.

        Return False, so that the thread ends, if `_LINGER` seconds pass and no call is running.
        """
        leave_at = clock() + _LINGER
        with self._changed:
            while not self._deferred:
                now, due = clock(), min((each.renew_at for each in self._attempts), default=None)
                if now >= (leave_at if due is None else due):
                    self._wakes_at = None if due is None else now
                    return due is not None
                self._wakes_at = leave_at if due is None else due
                self._changed.wait(self._wakes_at - now)
            return True

    def _renew(self) -> None:
        now, ledger = clock(), self._ledger()
        with self._changed:
            # Leases that are nearly due are renewed too, so that many calls share a statement.
            due = [each for each in self._attempts if each.renew_at - each.claim.lease / 6 <= now]
        for lease in {attempt.claim.lease for attempt in due}:
            assert ledger is not None  # each attempt keeps its ledger alive
            alike = [attempt for attempt in due if attempt.claim.lease == lease]
            tokens = [attempt.claim.token for attempt in alike if attempt.claim.good_until]
            renewed = ledger.run(claims.renew(tokens, lease))
            for attempt in alike:
                if attempt.claim.token in renewed:
                    attempt.claim.extend(now)
                else:
                    _write_or_log(attempt.report_still_running)
                attempt.renew_at = now + lease / 3


def _write_or_log(write: Callable[[], object]) -> None:
    """Call `write`. DatabaseUnavailable is raised, but any other error is only logged.

    A write that can never work must not block the other writes.
    """
    try:
        write()
    except DatabaseUnavailable:
        raise
    except Exception as error:
        log.error("An outcome could not be recorded: %s", safe_detail(describe_error(error)))


_renewers: WeakKeyDictionary[Ledger, LeaseRenewer] = WeakKeyDictionary()


def renewer_of(ledger: Ledger) -> LeaseRenewer:
    return _renewers.get(ledger) or _renewers.setdefault(ledger, LeaseRenewer(ledger))


@atexit.register
def _flush_at_exit() -> None:
    for renewer in list(_renewers.values()):
        renewer.flush()


after_fork(_renewers.clear)  # a child must not renew its parent's claims
