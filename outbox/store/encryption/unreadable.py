"""Takes the effects that a relay can't decrypt out of its claim, so that they wait unharmed."""

from collections.abc import Mapping

from msgspec.structs import replace

from outbox.db.sql import Program
from outbox.errors import EncryptionError
from outbox.model.claims import Claim
from outbox.model.states import State
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.sealing import warn_of
from outbox.store.delivery.withdrawing import with_followers, withdraw
from outbox.store.encryption import ledger_keys

# An effect waits for a quarter of its age, within these limits in seconds. A new one waits only
# briefly, since the relay that lacks its key may be the last of a rolling restart.
_SHORTEST_WAIT, LONGEST_WAIT = 1.0, 60.0


def put_back(claim: Claim, unreadable: Mapping[int, EncryptionError]) -> Program[set[int]]:
    """Move effects that can't be decrypted from their claim back to the queue, after a delay.

    `unreadable` has the error of each, by seq. The claim's later effects with the same ordering key
    go back too. None of this counts as an attempt. Returns the seqs that have left the claim.
    """
    for key_id, error in sorted({error.key_id: error for error in unreadable.values()}.items()):
        warn_of(error)
        yield from ledger_keys.note_missed(key_id, claim.holder)
    leaving = with_followers(claim, unreadable)
    change = yield from begin_change(claim.destination, leaving, [claim.token])
    for entry in withdraw(change, claim, leaving):
        if entry.seq in unreadable and entry.status.state is State.PENDING:
            wait = min(max((change.now - entry.created_at) / 4, _SHORTEST_WAIT), LONGEST_WAIT)
            entry.status = replace(entry.status, due_at=change.now + wait)
    yield from change.save()
    return leaving
