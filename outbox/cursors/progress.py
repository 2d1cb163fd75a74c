"""Tracks the advances that a cursor run has written, to notice if the database loses one.

An advance that is missing because the application rolled it back is no loss.
"""

from outbox.db.sql import Program
from outbox.store.cursors import runs
from outbox.store.cursors.runs import RunId, ServerIdentity, WrittenAdvance
from outbox.store.delivery.inserts import Origin


class RunProgress:
    """One cursor run's memory of its latest advances, and of which of them have committed."""

    def __init__(self, run: RunId, step: int, server: ServerIdentity) -> None:
        self.run = run
        self._server, self._site = server
        self._seen = step  # the highest step that the database has shown as committed
        self._writes: list[WrittenAdvance] = []  # the latest transaction's advances

    @property
    def origin(self) -> Origin:
        """The run and step to record on an effect that is enqueued now.

        The step is the cursor's last one that is known to be committed.
        """
        for write in reversed(self._writes):
            if write.committed is not False:
                step = write.step if write.committed else write.base
                return Origin(self.run.run, max(step, self._seen))
        return Origin(self.run.run, self._seen)

    @property
    def unconfirmed(self) -> WrittenAdvance | None:
        """The run's latest advance if it is not yet known to have committed, and otherwise None."""
        return next((write for write in self._writes[-1:] if write.step > self._seen), None)

    def confirm(self, step: int) -> None:
        """Note that the database has shown the cursor's steps up to `step` as committed."""
        self._seen = max(self._seen, step)

    def note_missing(self, server: str) -> None:
        """Note that the application has read a position that lacks this run's latest advances.

        Those advances are marked `missed`: the application knows that they are gone, so the run may
        go on without them. `server` identifies the database server that the position was read from.
        An unconfirmed advance that was written on that server is not marked, since its transaction
        may still be open.
        """
        for write in reversed(self._writes):
            if write.step > self._seen and (write.committed or write.server != server):
                write.missed = True

    def accept(self, new: WrittenAdvance) -> Program[bool]:
        """Remember an advance that the run has just written, and check it against the earlier ones.

        Returns False if the database lacks a step that this run committed, as after a restore, or
        has steps that this run did not write.
        """
        if new.server != self._server:
            # A restore to this very step may have erased effects that the run has committed since.
            if (yield from runs.server_identity()).site != self._site:
                return False
            self._server = new.server
        writes, previous = self._writes, new.step - 1
        if not self._seen <= previous <= max(self._seen, writes[-1].step if writes else 0):
            return False
        while writes and writes[-1].step > previous:
            if (yield from _was_erased(writes.pop(), new)):
                return False
        if writes and writes[-1].transaction == new.transaction:
            new.base = writes[-1].base
            writes.append(new)
        else:
            new.base = self._seen = previous
            self._writes = [new]
        return True


def _was_erased(gone: WrittenAdvance, new: WrittenAdvance) -> Program[bool]:
    """Return whether a restore or failover lost an advance that the application believes saved.

    `gone` is an earlier advance that turned out to be absent when the advance `new` was written.
    False means that `gone` was only rolled back, or that the application has seen that it is
    absent.
    """
    if gone.server != new.server:
        # A different server can't tell whether a transaction of the old server committed.
        return not gone.missed if gone.committed is None else gone.committed
    if gone.xid is None:
        return bool(gone.committed)
    if gone.committed is False or gone.transaction == new.transaction:
        return False
    # If the application caught an error in its transaction, PostgreSQL's COMMIT rolls back and
    # still reports success. So the server is asked.
    return (yield from runs.has_committed(gone.xid)) or (bool(gone.committed) and not gone.missed)
