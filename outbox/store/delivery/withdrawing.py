"""Takes some effects out of a claim before any of them is sent, without breaking their order."""

from collections.abc import Collection

from outbox.model.claims import Claim
from outbox.store.delivery.changes import Change, LockedEffect


def with_followers(claim: Claim, seqs: Collection[int]) -> set[int]:
    """Return the claim's effects `seqs`, and its later effects that share their ordering keys.

    Those must leave the claim together, or the later ones would be sent first.
    """
    leaving, blocked_keys = set(), set()
    for seq, key in claim.members.items():
        # A claim of tenants' effects can list the key "", which stands for no ordering key.
        if seq in seqs or (key and key in blocked_keys):
            leaving.add(seq)
            blocked_keys.add(key)
    return leaving


def withdraw(change: Change, claim: Claim, seqs: Collection[int]) -> list[LockedEffect]:
    """Take the effects `seqs` out of the claim as part of `change`, and return their entries.

    An effect that the claim no longer holds is skipped.
    """
    held = [entry for seq, entry in change.entries.items() if seq in seqs and entry.is_in(claim)]
    for entry in held:
        change.release(entry)
    return held
