"""Encrypts values on their way into the database, and decrypts them on their way out.

A program calls `keyring()` for the keys of the ledger that it runs on. To *seal* a value is to
encrypt it for one field of one effect, so that it can't be read, changed or moved to another row.
Without `encryption_keys`, values are stored as they are. Opening accepts both kinds.

A sealed value is AES-256-GCM, with the effect's id as its associated data:

    0xFF | key id (5) | form (1) | hour (3) | random nonce (12) | ciphertext | tag (16)

The AES key is derived, by HMAC, from the configured key, the first ten bytes and the field's name.
Random nonces are safe for 2**32 values under one AES key. Since those ten bytes include the hour,
that limit applies to each hour and not to all time.
"""

import hmac
import os
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from outbox.errors import EncryptionError, SettingsError

P = TypeVar("P")

# The first byte of a sealed value, and the first character of a sealed text. No JSON starts with
# either, nor does text that has been through `safe_detail`.
MARK, TEXT_MARK = b"\xff", "\x02"
HEADER, NONCE_END = 10, 22  # where the header and the nonce end in a sealed value
FORM = 6  # the offset of the byte `form`, a readable tag that the caller of `seal` chooses
_KEY_BYTES, _ID_END = 32, 6
_MOST_CIPHERS = 4096


class Keyring:
    """One ledger's encryption keys. The first encrypts new values, and any of them can decrypt.

    Empty values hold no secret and are never sealed, so pruning and erasing need no key.
    """

    def __init__(self) -> None:
        self._keys: dict[str, bytes] = {}
        self.setting: tuple[str, ...] = ()
        self.ids: tuple[str, ...] = ()  # of this process's keys, and empty if it has none
        self.ledger_ids: tuple[str, ...] = ()  # of the keys that the ledger says it needs
        self._ciphers: dict[tuple[bytes, str], Any] = {}

    def load(self, keys: Sequence[str]) -> None:
        """Take the keys from the setting `encryption_keys`, with variables already expanded."""
        self._keys = {_derive(key, b"id")[: _ID_END - 1].hex(): key for key in parse_keys(keys)}
        self.setting = tuple(keys)
        self.ids = tuple(self._keys)

    @property
    def is_on(self) -> bool:
        """Whether encryption is on: this process has keys, or the ledger lists some as needed."""
        return bool(self.ids or self.ledger_ids)

    def require(self) -> None:
        """Raise EncryptionError if the ledger is encrypted and this process has none of its keys.

        Otherwise this process could write values under a key that no other process has.
        """
        if not self.ledger_ids or not self._keys.keys().isdisjoint(self.ledger_ids):
            return
        needed, has = self.ledger_ids[0], "no `encryption_keys`"
        fix = "Give it the same `encryption_keys` as the other processes."
        if self.ids:
            has = f"only {', '.join(self.ids)}"
            fix += f" If that key is lost for good, run `outbox encrypt --lost-key {needed}`."
        raise EncryptionError(
            f"This ledger is encrypted with the key {needed}, and this process has {has}. {fix}",
            needed,
        )

    def seal(self, field: str, id: str, value: bytes, form: int = 0) -> bytes:
        """Encrypt `value`, which is the `field` of the effect with this `id`, for storing.

        `form` is a byte that stays readable in the result, such as whether a payload is JSON. If no
        keys are configured, `value` is returned as it is, so readers of the column need a way to
        tell plain values from sealed ones.
        """
        self.require()
        if not self.ids or not value:
            return value
        hour = int(time.time() // 3600) % 2**24
        header = MARK + bytes.fromhex(self.ids[0]) + (form << 24 | hour).to_bytes(4)
        nonce = os.urandom(NONCE_END - HEADER)
        sealed: bytes = self.cipher(header, field, id).encrypt(nonce, value, id.encode())
        return header + nonce + sealed

    def open(self, field: str, id: str, sealed: bytes) -> bytes:
        """Decrypt what `seal` has encrypted for the same field and id."""
        cipher = self.cipher(sealed[:HEADER], field, id)
        from cryptography.exceptions import InvalidTag

        try:
            value: bytes = cipher.decrypt(sealed[HEADER:NONCE_END], sealed[NONCE_END:], id.encode())
        except (InvalidTag, ValueError):
            raise _damaged(field, id, key_id_of(sealed)) from None
        return value

    def seal_text(self, field: str, id: str, text: Any, label: str = "") -> Any:
        """Encrypt `text`, the `field` of the effect `id`, into a string for a text column.

        `text` must be JSON, come from `safe_detail`, or be None, so that plain text never starts
        with TEXT_MARK. The result is TEXT_MARK, the key's id, `label` unencrypted, a colon and the
        rest in base64. Text that is sealed already is returned as it is, so copying it needs no
        key.
        """
        if not text or not self.is_on or text[0] == TEXT_MARK:
            return text
        sealed = self.seal(field, id, text.encode())
        return f"{TEXT_MARK}{self.ids[0]}{label}:{b64encode(sealed[_ID_END:]).decode()}"

    def open_text(self, field: str, id: str, stored: Any) -> Any:
        """Decrypt what `seal_text` has encrypted. Plain text and None are returned as they are."""
        if not stored or stored[0] != TEXT_MARK:
            return stored
        key_id = stored[1 : 2 * _ID_END - 1]
        try:
            sealed = MARK + bytes.fromhex(key_id) + b64decode(stored.partition(":")[2])
        except ValueError:
            raise _damaged(field, id, ascii(key_id)) from None
        return self.open(field, id, sealed).decode()

    def digest(self, field: str, value: str) -> bytes:
        """Return an HMAC of `value` under the first key.

        Unlike a plain hash, it does not let someone without the key check a guess at `value`.
        """
        self.require()
        return _derive(self._keys[self.ids[0]], f"digest\0{field}\0{value}".encode())

    def cipher(self, header: bytes, field: str, id: str) -> Any:
        """Return the `AESGCM` cipher for the sealed values of `field` that start with `header`.

        Raises EncryptionError, naming the effect `id`, if this process lacks the header's key.
        """
        if (cipher := self._ciphers.get((header, field))) is None:
            if (key := self._keys.get(key_id := key_id_of(header))) is None:
                has = f"only {', '.join(self.ids)}" if self.ids else "no keys"
                raise EncryptionError(
                    f"The {field} of the effect {id} is encrypted with the key {key_id}, and this "
                    f"process has {has}. Add that key to `encryption_keys`, and restart it.",
                    key_id,
                )
            if len(self._ciphers) >= _MOST_CIPHERS:
                self._ciphers.clear()
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # slow to import

            cipher = AESGCM(_derive(key, header + field.encode()))
            self._ciphers[header, field] = cipher
        return cipher

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make `keyring()` return this keyring within the block, for code outside a program."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def around(self, program: P) -> P:
        """Wrap a program so that `keyring()` returns this keyring while the program runs."""
        return self._around(program) if self.ids or self.ledger_ids else program

    def _around(self, program: Any) -> Any:
        # The variable is set anew after each statement, since the program may resume in another
        # context.
        resume, answer = program.send, None
        while True:
            token = _current.set(self)
            try:
                step = resume(answer)
            except StopIteration as done:
                return done.value
            finally:
                _current.reset(token)
            try:
                resume, answer = program.send, (yield step)
            except GeneratorExit:
                program.close()
                raise
            except BaseException as error:
                resume, answer = program.throw, error


_current = ContextVar("keyring", default=Keyring())  # noqa: B039 (the default never gets keys)
keyring: Callable[[], Keyring] = _current.get


def key_id_of(sealed: bytes) -> str:
    return sealed[1:_ID_END].hex()


def parse_keys(keys: object) -> list[bytes]:
    """Decode the setting `encryption_keys`. The errors never quote a key."""
    if not isinstance(keys, list | tuple):
        raise SettingsError("encryption_keys is not a list. Put even a single key in [ ].")
    parsed = []
    for number, text in enumerate(keys, 1):
        try:
            key = _decode(text.strip())
        except (ValueError, TypeError, AttributeError):
            key = b""
        if len(key) != _KEY_BYTES:
            raise SettingsError(
                f"Key {number} of encryption_keys is not {_KEY_BYTES} bytes in base64 or hex. "
                "Make one with `openssl rand -base64 32`."
            )
        parsed.append(key)
    return parsed


def _decode(text: str | bytes) -> bytes:
    """Decode hex, or base64 in either alphabet and with or without padding."""
    text = text.decode() if isinstance(text, bytes) else text
    if len(text) == 2 * _KEY_BYTES:
        return bytes.fromhex(text)
    return b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)


def _derive(key: bytes, purpose: bytes) -> bytes:
    return hmac.digest(key, b"onceward/key/1\0" + purpose, "sha256")


def _damaged(field: str, id: str, key_id: str) -> EncryptionError:
    return EncryptionError(
        f"The {field} of the effect {id} fails to decrypt with its key {key_id}, so it was changed "
        "in the database or copied from another row. Restore the row, or cancel the effect.",
        key_id,
    )
