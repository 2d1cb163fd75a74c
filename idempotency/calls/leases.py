"""The thread that renews callers' leases, and makes the writes that they had to put off."""

import atexit
import os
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
from outbox.config.parsing import Duration
from outbox.config.policies import Retry
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger
from outbox.model.claims import Claim
from outbox.store.delivery import claims

RECONNECT = Retry(first_delay=Duration(0.02), max_delay=Duration(1))
_LINGER = 2.0  # how long the thread outlives its work


class LeaseHolder(Protocol):
    claim: Claim
    renew_at: float

    def say_it_lives(self) -> None: ...


class LeaseRenewer:
    """One thread per ledger. It renews leases even while an event loop is blocked."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ref(ledger)
        self._held: WeakSet[LeaseHolder] = WeakSet()
        self._put_off: deque[Callable[[], object]] = deque()
        self._changed = threading.Condition()
        self._wakes_at: float | None = None  # None while there is no thread

    def hold(self, held: LeaseHolder) -> None:
        with self._changed:
            self._held.add(held)
            self._wake_by(held.renew_at)

    def let_go(self, held: LeaseHolder) -> None:
        with self._changed:
            self._held.discard(held)

    def put_off(self, write: Callable[[], object]) -> None:
        with self._changed:
            self._put_off.append(write)
            self._wake_by(clock())

    def catch_up(self) -> bool:
        """Make the writes that were put off. False if the database does not take one."""
        for write in list(self._put_off):
            try:
                _unless_faulty(write)  # harmless if another thread is making it too
            except DatabaseUnavailable:
                with self._changed:  # one that is always refused must not block the rest
                    self._put_off.rotate(-1)
                return False
            with self._changed, suppress(ValueError):
                self._put_off.remove(write)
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
                if self.catch_up():
                    failures = 0
                    continue
            except DatabaseUnavailable:
                pass
            except Exception as error:  # without this thread, every later lease would lapse
                log.error("Leases could not be renewed: %s", safe_detail(describe_error(error)))
            failures += 1
            time.sleep(RECONNECT.delay_after(failures))

    def _wait_for_work(self) -> bool:
        leave_at = clock() + _LINGER
        with self._changed:
            while not self._put_off:
                now, due = clock(), min((held.renew_at for held in self._held), default=None)
                if now >= (leave_at if due is None else due):
                    self._wakes_at = None if due is None else now
                    return due is not None
                self._wakes_at = leave_at if due is None else due
                self._changed.wait(self._wakes_at - now)
            return True

    def _renew(self) -> None:
        now, ledger = clock(), self._ledger()
        with self._changed:
            # Those that are nearly due go along, so that many calls share a statement.
            due = [held for held in self._held if held.renew_at - held.claim.lease / 6 <= now]
        for lease in {held.claim.lease for held in due}:
            assert ledger is not None  # each of `due` refers to it
            alike = [held for held in due if held.claim.lease == lease]
            tokens = [held.claim.token for held in alike if held.claim.good_until]
            status = ledger.run(claims.renew(tokens, lease))
            for held in alike:
                if held.claim.token in status:
                    held.claim.extend(now)
                else:
                    _unless_faulty(held.say_it_lives)
                held.renew_at = now + lease / 3


def _unless_faulty(write: Callable[[], object]) -> None:
    """A write that can never work must not hold up the others."""
    try:
        write()
    except DatabaseUnavailable:
        raise
    except Exception as error:
        log.error("An outcome could not be recorded: %s", safe_detail(describe_error(error)))


_keepers: WeakKeyDictionary[Ledger, LeaseRenewer] = WeakKeyDictionary()


def keeper_of(ledger: Ledger) -> LeaseRenewer:
    return _keepers.get(ledger) or _keepers.setdefault(ledger, LeaseRenewer(ledger))


@atexit.register
def _catch_up_at_exit() -> None:
    for keeper in list(_keepers.values()):
        keeper.catch_up()


if hasattr(os, "register_at_fork"):
    # A child has no keeper's thread, and its parent's claims are not its to renew.
    os.register_at_fork(after_in_child=_keepers.clear)
