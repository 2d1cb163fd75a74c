"""Encrypts (seals) and decrypts (opens) the parts of an effect, with `outbox/db/keyring.py`.

The store calls these functions wherever it turns a value into a row or a row into a value, so the
code above the store sees only plain content. Without encryption, they change nothing.
"""

import logging
from typing import Any

from msgspec.structs import replace

from outbox.common.clock import clock
from outbox.db.keyring import (
    FORM,
    HEADER,
    MARK,
    NONCE_END,
    TEXT_MARK,
    Keyring,
    keyring,
)
from outbox.errors import EncryptionError
from outbox.model.causes import HEAD_CHARS, cause_in
from outbox.model.effects import Effect
from outbox.model.intents import EffectRow
from outbox.model.states import NEW, EffectStatus

PLAIN_FINGERPRINT_BYTES = 32  # a sealed one is longer, and that of an adopted effect is empty
_UNREADABLE = "can't be decrypted here: key "  # starts what is shown in place of an error's text
_JSON, _BYTES = 0, 1  # the forms of a sealed payload
_WARN_EVERY = 10.0

log = logging.getLogger("outbox")
_warned_at: dict[str, float] = {}  # by key id


def seal_payload(keys: Keyring, id: str, payload: bytes, is_json: bool) -> tuple[bytes, bool]:
    """Encrypt a payload, and return the values for the columns `payload` and `is_json`.

    An encrypted value starts with the byte MARK. Plain bytes may start with it too, but JSON never
    does. So an encrypted payload is always stored with `is_json` true, which makes it recognisable,
    and its header says whether the plain payload is really JSON.
    """
    sealed = keys.seal("payload", id, payload, _JSON if is_json else _BYTES)
    return sealed, is_json or sealed is not payload


def open_payload(id: str, stored: bytes, is_json: bool) -> tuple[bytes, bool]:
    """Decrypt a stored payload if it is encrypted, and return it with whether it is JSON."""
    if is_json and stored[:1] == MARK:
        return keyring().open("payload", id, stored), stored[FORM] == _JSON
    return stored, is_json


def open_fingerprint(id: str, stored: bytes) -> bytes:
    is_sealed = len(stored) > PLAIN_FINGERPRINT_BYTES
    return keyring().open("fingerprint", id, stored) if is_sealed else stored


def seal_row(keys: Keyring, row: EffectRow) -> EffectRow:
    id = row.id
    payload, is_json = seal_payload(keys, id, row.payload, row.is_json)
    sealed = keys.seal("fingerprint", id, row.fingerprint)
    options = keys.seal_text("options", id, row.options)
    return replace(row, payload=payload, is_json=is_json, fingerprint=sealed, options=options)


def seal_call(id: str, fingerprint: bytes, payload: bytes) -> dict[str, bytes]:
    """Return a `once` call's fingerprint and payload as SQL parameters, encrypted if need be."""
    if not (keys := keyring()).is_on:
        return {"fingerprint": fingerprint, "payload": payload}
    sealed = keys.seal("fingerprint", id, fingerprint)
    return {"fingerprint": sealed, "payload": keys.seal("payload", id, payload, _JSON)}


def seal_status(id: str, status: EffectStatus) -> EffectStatus:
    """Return the status with its error and lookup note encrypted, if encryption is on.

    The error is labelled with a keyed digest of its cause, so that SQL can still group incidents.
    """
    if not (status.error or status.lookup_note) or not (keys := keyring()).is_on:
        return status
    label = keys.digest("cause", cause_in(status.error[:HEAD_CHARS]))[:4].hex()
    error = keys.seal_text("error", id, status.error, label)
    return replace(status, error=error, lookup_note=keys.seal_text("note", id, status.lookup_note))


def open_status(id: str, status: EffectStatus, *, to_save: bool = False) -> EffectStatus:
    """Return the status with its error and lookup note decrypted.

    A text that can't be decrypted is replaced by a note that says so. With `to_save` it stays
    encrypted instead, so that saving the status does not lose it.
    """
    error, note = status.error, status.lookup_note
    if TEXT_MARK not in (error[:1], note[:1]):
        return status
    error, note = open_words("error", id, error, to_save), open_words("note", id, note, to_save)
    return replace(status, error=error, lookup_note=note)


def open_words(field: str, id: str, stored: str, to_save: bool = False) -> str:
    """Decrypt a text that only people read, such as an error.

    If the key is missing, this returns a note that says so, or with `to_save` the text as stored.
    """
    try:
        return str(keyring().open_text(field, id, stored)) if stored else stored
    except EncryptionError as error:
        return stored if to_save else f"{_UNREADABLE}{error.key_id}"


def require_readable(words: str | None) -> None:
    """Raise EncryptionError if `words` is the note that stands for an undecryptable text."""
    if words and words.startswith(_UNREADABLE):
        key_id = words.removeprefix(_UNREADABLE)
        raise EncryptionError(
            f"Some errors can't be decrypted with the key {key_id}, so a search would miss them. "
            "Add that key to `encryption_keys`, or search without the error.",
            key_id,
        )


def open_effect(effect: Effect) -> Effect:
    """Decrypt the content of an effect that was just built from its row, in place."""
    keys, id = keyring(), effect.id_text
    effect.body, effect.is_json = open_payload(id, effect.body, effect.is_json)
    if effect.options_json:
        effect.options_json = keys.open_text("options", id, effect.options_json)
    if effect.result_json:
        effect.result_json = keys.open_text("result", id, effect.result_json)
    if effect.status is not NEW:
        effect.status = open_status(id, effect.status)
    return effect


def open_claimed(effects: list[Effect]) -> dict[int, EncryptionError]:
    """Decrypt a claim's effects in place. Return the error for each that fails, by seq.

    This is on the relay's hot path. The usual effect has only a payload, with the same header as an
    earlier one, and is decrypted without calling a Python function.
    """
    keys, unreadable = keyring(), {}
    if not keys.ids:  # the ledger may have been encrypted since this process started
        effects = [e for e in effects if not b"" < e.body < MARK]
    # A value starts with the latest header if it sorts between these two, which is quick to test.
    header = past_header = b""
    decrypt: Any = None
    nonce, rest, is_bytes = slice(HEADER, NONCE_END), slice(NONCE_END, None), False
    for effect in effects:
        body = effect.body
        if header < body < past_header and effect.is_json:
            try:
                effect.body = decrypt(body[nonce], body[rest], effect.id_text.encode())
            except Exception:  # `open_effect` fails too, with an error that explains
                pass
            else:
                if is_bytes:
                    effect.is_json = False
                if effect.options_json is None and effect.status is NEW:
                    continue
        try:
            open_effect(effect)
        except EncryptionError as error:
            unreadable[effect.seq] = error
        else:
            if effect.body is not body and body[:HEADER] != header:
                header, is_bytes = body[:HEADER], not effect.is_json
                past_header = header + b"\xff" * NONCE_END
                decrypt = keys.cipher(header, "payload", effect.id_text).decrypt
    return unreadable


def warn_of(error: EncryptionError) -> None:
    """Log that effects must wait since their key is missing, at most every 10 s for each key."""
    if clock() >= _warned_at.get(error.key_id, -_WARN_EVERY) + _WARN_EVERY:
        _warned_at[error.key_id] = clock()
        log.error("%s Such effects wait until then.", error)
