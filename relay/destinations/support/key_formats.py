"""The `key_format` setting: other spellings of an effect's id for use as an idempotency key.

Some providers refuse the id's usual form, a UUID of version 8.
"""

from base64 import b32hexdecode, b32hexencode
from typing import Literal, TypeAlias
from uuid import UUID

from msgspec.structs import replace

from outbox.audit.listings import Listed, Record

KeyFormat: TypeAlias = Literal["uuid", "quoted", "hex", "uuid4", "base32hex"]


def format_key(effect_id: str, key_format: KeyFormat) -> str:
    """Return an effect's id as the idempotency key that is sent in `key_format`.

    For "quoted" the id is returned unchanged, since the quotes are added only in the header.
    """
    match key_format:
        case "hex":
            return effect_id.replace("-", "")
        case "uuid4":  # every effect's id is of version 8, so that digit carries no information
            return f"{effect_id[:14]}4{effect_id[15:]}"
        case "base32hex":
            return b32hexencode(UUID(effect_id).bytes).decode().rstrip("=").lower()
    return effect_id


def id_of_key(key: str, key_format: KeyFormat) -> UUID:
    """Undo `format_key`: return the effect's id for an idempotency key, or raise ValueError."""
    if key_format == "base32hex":
        return UUID(bytes=b32hexdecode(key + "======", casefold=True))
    digits = UUID(key.strip('"')).hex
    if key_format == "uuid4" and digits[12] == "4":
        digits = f"{digits[:12]}8{digits[13:]}"
    return UUID(digits)


def with_effect_ids(listed: Listed, key_format: KeyFormat) -> Listed:
    """Replace the idempotency keys in a provider's records by the effect ids they stand for.

    An audit matches records with effects by id.
    """
    if key_format not in ("uuid4", "base32hex"):  # an audit recognises the others by itself
        return listed
    records = listed if isinstance(listed, list) else [listed]
    return [_with_effect_id(r if isinstance(r, Record) else Record(r), key_format) for r in records]


def _with_effect_id(record: Record, key_format: KeyFormat) -> Record:
    try:
        return replace(record, id=str(id_of_key(str(record.id), key_format)))
    except ValueError:  # the record is not from an effect
        return record
