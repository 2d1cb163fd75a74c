"""An effect as applications, destinations and lookups see it, and the answers of a lookup."""

from datetime import UTC, datetime
from enum import Enum
from typing import Any, Final, TypeAlias
from uuid import UUID

import msgspec
from msgspec import Struct

from outbox.model.states import NEW, EffectStatus, State


class StoredOptions(Struct, frozen=True, omit_defaults=True):
    """An effect's headers and params, which few effects have and which share one JSON column."""

    headers: dict[str, str] = {}
    params: dict[str, str] = {}


_read_options = msgspec.json.Decoder(StoredOptions).decode


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class StatusProperties:
    """A mixin of properties that are read from `status`, for `Effect` and for `Summary`."""

    __slots__ = ()
    key: str
    state: State
    status: EffectStatus

    @property
    def attempts(self) -> int:
        """How many attempts were made, a running one included."""
        return self.status.attempts + (self.state is State.RUNNING)

    @property
    def in_doubt(self) -> bool:
        """Whether an attempt may have applied the effect."""
        return bool(self.status.doubts)

    @property
    def awaits_approval(self) -> bool:
        """Whether the effect is pending, but is not sent until a person approves it."""
        return self.status.awaits_approval

    @property
    def pruned(self) -> bool:
        """Whether the effect was pruned or erased, which leaves its key and payload empty."""
        return not self.key

    @property
    def error(self) -> str | None:
        """What went wrong in the latest attempt."""
        return self.status.error or None


class Effect(Struct, StatusProperties, gc=False):
    """One side effect as the ledger has it: destination, key, payload, state and result.

    The fields hold the stored form. Properties such as `payload` decode it each time they are read.
    """

    seq: int
    id_text: str
    destination: str
    key: str
    body: bytes  # the payload exactly as it was encoded
    is_json: bool
    ordering_key: str | None
    options_json: str | None
    _created_at: int
    expiry: int | None  # in microseconds
    state: State = State.RUNNING
    status: EffectStatus = NEW
    result_json: str | None = None
    tenant: str | None = None
    subject: str | None = None

    @property
    def id(self) -> UUID:
        """The effect's UUID, which is sent to the provider as the idempotency key."""
        return UUID(self.id_text)

    @property
    def payload(self) -> Any:
        return msgspec.json.decode(self.body) if self.is_json else self.body

    @property
    def headers(self) -> dict[str, str]:
        return _read_options(self.options_json).headers if self.options_json else {}

    @property
    def params(self) -> dict[str, str]:
        return _read_options(self.options_json).params if self.options_json else {}

    @property
    def result(self) -> Any:
        return None if self.result_json is None else msgspec.json.decode(self.result_json)

    @property
    def created_at(self) -> datetime:
        return moment(self._created_at / 1e6)

    @property
    def expires_at(self) -> datetime | None:
        return None if self.expiry is None else moment(self.expiry / 1e6)

    def with_headers(self, headers: dict[str, str]) -> "Effect":
        options = msgspec.json.encode(StoredOptions(headers, self.params)).decode()
        return msgspec.structs.replace(self, options_json=options)

    def __repr__(self) -> str:
        return f"<Effect {self.destination} {self.key!r} {self.state}>"


class Found(Struct, frozen=True):
    """A lookup's answer: the provider has applied the effect."""

    result: Any = None


class Absent(Enum):
    """The type of ABSENT, a lookup's answer that the provider has no record of the effect."""

    ABSENT = "absent"

    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Final = Absent.ABSENT


class CantTell(Struct, frozen=True):
    """A lookup's answer when it could not find out. The reason is shown to operators."""

    reason: str


Answer: TypeAlias = Found | Absent | CantTell
