"""Takes the effects that a relay can't decrypt out of its claim, so that they wait unharmed."""

from collections.abc import Mapping

from msgspec.structs import replace

from outbox.db.sql import Program
from outbox.errors import EncryptionError
from outbox.model.claims import Claim
from outbox.model.states import State
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.sealing import warn_of
from outbox.store.encryption import ledger_keys

# A new effect may only have met the last relay of a rolling restart, so it waits briefly.
_SHORTEST_WAIT, LONGEST_WAIT = 1.0, 60.0


def put_back(claim: Claim, unreadable: Mapping[int, EncryptionError]) -> Program[set[int]]:
    """Return these effects to the queue for a while, with later ones of the same ordering key.

    That counts as no attempt. Returns the seqs of all effects that have left the claim.
    """
    for key_id, error in sorted({error.key_id: error for error in unreadable.values()}.items()):
        warn_of(error)
        yield from ledger_keys.note_missed(key_id, claim.holder)
    leaving, blocked_keys = set(), set()
    for seq, key in claim.members.items():
        if seq in unreadable or (key is not None and key in blocked_keys):
            leaving.add(seq)
            blocked_keys.add(key)
    change = yield from begin_change(claim.destination, leaving, [claim.token])
    for entry in change.entries.values():
        if entry.claim and entry.claim.token == claim.token:
            change.release(entry)
            if entry.seq in unreadable and entry.status.state is State.PENDING:
                wait = min(max((change.now - entry.created_at) / 4, _SHORTEST_WAIT), LONGEST_WAIT)
                entry.status = replace(entry.status, due_at=change.now + wait)
    yield from change.save()
    return leaving
