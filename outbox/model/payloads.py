"""Encodes payloads, and computes the fingerprints that show whether a repeat has the same content.

Fingerprints are stored, so the way they are computed must never change.
"""

from collections.abc import Mapping
from decimal import Decimal
from hashlib import sha256

import msgspec

from outbox.errors import InvalidPayload
from outbox.model.json_values import TOO_DEEP, TooLarge, Unencodable, ValueWalk, to_builtin

MAX_PAYLOAD_BYTES = 16 * 2**20

_BYTES = (bytes, bytearray, memoryview)


class _Numbers(msgspec.Struct):
    """Rewrites a payload's floats without exponents, so that equal numbers hash alike.

    `room` is how many more digits may be written, since a float such as 1e300 gets very long.
    """

    room: int = MAX_PAYLOAD_BYTES

    def canonical(self, text: str) -> msgspec.Raw | int:
        digits = text
        if "e" in text:
            digits = format(Decimal(text), "f")
            self.room -= len(digits)
            if self.room < 0:
                raise TooLarge
        if "." in digits:
            digits = digits.rstrip("0").rstrip(".")
        if "." in digits:
            return msgspec.Raw(digits)
        return int(digits)  # much smaller, and with no sign on zero


_as_given = msgspec.json.Encoder(enc_hook=to_builtin).encode
_in_key_order = msgspec.json.Encoder(order="sorted").encode
_UNROUTED = _in_key_order((None, {}))


def encode_payload(payload: object, plain: bool | None = None) -> tuple[bytes, bytes | None]:
    """Return the bytes to send, and the canonical JSON to hash (None for a payload of bytes).

    `plain` is the result of `json_values.survey`, if that has checked the payload: True if no float
    needs rewriting for the hash, and False if one may. With None, the payload is checked here.
    """
    if plain is None and isinstance(payload, _BYTES):
        if memoryview(payload).nbytes > MAX_PAYLOAD_BYTES:
            raise _too_large("payload", MAX_PAYLOAD_BYTES)
        return bytes(payload), None
    wire, plain = _encode(payload, "payload", MAX_PAYLOAD_BYTES, plain)
    if not plain:
        try:
            payload = msgspec.json.Decoder(float_hook=_Numbers().canonical).decode(wire)
        except TooLarge:
            raise _too_large("payload, with floats written in full,", MAX_PAYLOAD_BYTES) from None
    return wire, _in_key_order(payload)


def encode_json(value: object, what: str, limit: int) -> str:
    """Return a call's result or a cursor's position as JSON text of at most `limit` bytes.

    A value that would be refused as a payload raises InvalidPayload, which calls it `what`.
    """
    return _encode(value, what, limit)[0].decode()


def fingerprint(
    wire: bytes, canonical: bytes | None, params: Mapping[str, str] | None, ordering_key: str | None
) -> bytes:
    """Return a hash of an intent's payload, params and ordering key.

    When a key is enqueued again, the hashes are compared to detect different content. `wire` and
    `canonical` are the results of `encode_payload`.
    """
    kind, content = (b"bytes", wire) if canonical is None else (b"json", canonical)
    routing = _in_key_order((ordering_key, params or {})) if ordering_key or params else _UNROUTED
    return sha256(b"\0".join((b"onceward/fingerprint/1", routing, kind, content))).digest()


def _encode(value: object, what: str, limit: int, plain: bool | None = None) -> tuple[bytes, bool]:
    try:
        if plain is None:
            walk = ValueWalk(limit)
            walk.measure(value)
            plain = walk.plain
        wire = _as_given(value)
    except TooLarge:
        raise _too_large(what, limit) from None
    except Unencodable as error:
        where = "".join(f"[{step!r:.40}]" for step in error.path[::-1][:8])
        raise InvalidPayload(f"Cannot encode {what}{where}: {error.problem}") from None
    except UnicodeEncodeError:
        raise InvalidPayload(
            f"Cannot encode the {what}: its text holds a lone surrogate. Repair the text first."
        ) from None
    except RecursionError:
        raise InvalidPayload(f"Cannot encode the {what}: {TOO_DEEP}") from None
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
        raise InvalidPayload(f"Cannot encode the {what}: {error}. Use JSON values.") from None
    if len(wire) > limit:
        raise _too_large(what, limit)
    return wire, plain


def _too_large(what: str, limit: int) -> InvalidPayload:
    return InvalidPayload(
        f"The {what} is over the limit of {limit:,} bytes. "
        "Store the data elsewhere and pass a reference to it."
    )
