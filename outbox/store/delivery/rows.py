"""Converts effects, statuses and claims to and from their stored rows."""

import os
import socket
from collections.abc import Iterable
from itertools import starmap
from typing import Any

import msgspec
from msgspec import Struct

from outbox.db.sql import Program, Sql
from outbox.errors import SchemaError
from outbox.model.effects import Effect
from outbox.model.rules import AttemptRecord, attempt_number
from outbox.model.states import NEW, Contract, EffectStatus, State
from outbox.store.delivery.spans import decode_seqs, encode_seqs
from outbox.store.delivery.successes import STATUS_JOIN as STATUS_JOIN

# The leading fields of `Effect`, from a table named e.
EFFECT_COLUMNS = """e.seq, CAST(e.id AS text), e.destination, e.key, e.payload, e.is_json,
    e.ordering_key, e.options, e.created_at, e.expires_at"""
# The same for a claim. It knows its destination, which is quicker to fill in than to send. So that
# column carries the subject, which is cheaper than one more column.
CLAIMED_COLUMNS = EFFECT_COLUMNS.replace("e.destination", "e.subject")
CLAIM_COLUMNS = "token, destination, holder, terms, claimed_at, lease_until, seqs, ordering_keys"

_read_status = msgspec.json.Decoder(EffectStatus).decode
_read_contract = msgspec.json.Decoder(Contract).decode
_CLAIMS = Sql(f"SELECT {CLAIM_COLUMNS} FROM {{claims}}")
_CLAIMS_OF = Sql(f"SELECT {CLAIM_COLUMNS} FROM {{claims}} WHERE destination = :destination")


def this_process() -> str:
    """Return the name that this process has as the holder of a claim."""
    return f"{socket.gethostname()}:{os.getpid()}"


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def read_status(stored: str | None, claim: int | None = None) -> EffectStatus:
    """Decode an effect's status from its JSON.

    Two statuses have no JSON: that of a new effect, and that of a success at the first attempt,
    which stores only the token of its `claim`.
    """
    if stored is None:
        return NEW if claim is None else EffectStatus(State.SUCCEEDED, attempts=1, applied_by=claim)
    try:
        return _read_status(stored)
    except msgspec.ValidationError as error:
        raise SchemaError(
            f"An effect's state holds something that this code does not know ({error}). "
            "Upgrade onceward."
        ) from None


def claimed_effects(destination: str, rows: Iterable[Any]) -> list[Effect]:
    """Build effects from rows of `CLAIMED_COLUMNS`."""
    effects = list(starmap(Effect, rows))
    for effect in effects:
        effect.subject, effect.destination = effect.destination, destination
    return effects


def member_columns(members: dict[int, str | None]) -> tuple[str, str | None]:
    """Encode a claim's effects for the columns `seqs` and `ordering_keys` of `claims`.

    `members` maps seqs to ordering keys. Either all have a key, or none has and the column is NULL.
    """
    ordered = next(iter(members.values()), None) is not None
    return encode_seqs(members), to_json(list(members.values())) if ordered else None


class StoredClaim(Struct):
    """A row of `claims`, as any process reads it. Times are seconds on the database's clock."""

    token: int
    destination: str
    holder: str
    contract: Contract
    claimed_at: float
    lease_until: float
    members: dict[int, str | None]  # seq to ordering key, of the effects with no outcome yet

    @classmethod
    def from_row(cls, row: Any) -> "StoredClaim":
        token, destination, holder, contract, claimed_at, lease_until, seqs, keys = row
        members: dict[int, str | None] = dict.fromkeys(decode_seqs(seqs))
        if keys is not None:
            members = dict(zip(members, msgspec.json.decode(keys), strict=True))
        times = claimed_at / 1e6, lease_until / 1e6
        return cls(token, destination, holder, _read_contract(contract), *times, members)

    def attempt(self, status: EffectStatus) -> AttemptRecord:
        """Describe the attempt that this claim makes at an effect with the given status."""
        number = attempt_number(status, self.token)
        return AttemptRecord(self.token, number, self.claimed_at, self.lease_until, self.contract)


def read_claims(destination: str | None) -> Program[list[StoredClaim]]:
    """Read the destination's claims, or all if it is None. Lapsed claims are included."""
    rows = yield (_CLAIMS() if destination is None else _CLAIMS_OF(destination=destination))
    return [StoredClaim.from_row(row) for row in rows]
