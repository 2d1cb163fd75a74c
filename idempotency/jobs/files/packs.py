"""Writes files and large results to the database or an fsspec store, and reads them back.

All that one step saves is joined into a *pack*, so that many small files cost one write. A pack is
cut into chunks, and each is compressed and then encrypted with the pack's random key. That key is
kept only in steps' results, so whatever encrypts, prunes or erases results covers the packs too.
"""

import time
import zlib
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import count
from secrets import token_bytes
from typing import TYPE_CHECKING

from msgspec import Struct

from idempotency.calls.leases import RECONNECT
from idempotency.jobs.files.errors import WorkspaceError
from idempotency.serialization.results import log
from outbox.common.clock import clock
from outbox.common.redaction import describe_error, safe_detail
from outbox.config import file_stores
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger
from outbox.model.claims import new_token
from outbox.store.idempotency import job_files
from outbox.store.idempotency.job_files import ChunkId

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

CHUNK_BYTES = 4 * 2**20  # part of the stored format: offsets are divided by it


class Pack(Struct, frozen=True, array_like=True):
    """Identifies one step's saved data, and has the key that decrypts it."""

    seq: int  # the seq of the step that wrote the pack
    id: int
    key: bytes


class Blob(Struct, frozen=True, array_like=True):
    """The position, size and SHA-256 digest of one file's content, or one result, within a pack."""

    pack: Pack
    offset: int
    size: int
    digest: bytes


class PackWriter:
    """Writes the pack of the step whose effect is `seq`. An empty pack is never stored.

    `store` is the URL of an fsspec store, or None for the database. During an outage of the
    database, each write is tried again for `patience` seconds.
    """

    def __init__(self, ledger: Ledger, seq: int, store: str | None, patience: float) -> None:
        self._ledger, self._store, self._patience = ledger, store, patience
        self._pack = Pack(seq, new_token(), token_bytes(32))
        self._buffer, self._chunks = bytearray(), 0

    def add(self, pieces: Iterable[bytes]) -> Blob:
        """Append the pieces as one blob, which can be read once `close` has returned."""
        offset, size, digest = self._chunks * CHUNK_BYTES + len(self._buffer), 0, sha256()
        for piece in pieces:
            digest.update(piece)
            size += len(piece)
            self._buffer += piece
            while len(self._buffer) >= CHUNK_BYTES:
                self._write_chunk()
        return Blob(self._pack, offset, size, digest.digest())

    def close(self) -> None:
        if self._buffer:
            self._write_chunk()

    def _write_chunk(self) -> None:
        id = ChunkId(self._pack.seq, self._pack.id, self._chunks)
        compressed = zlib.compress(self._buffer[:CHUNK_BYTES], level=1)
        data = _cipher(self._pack).encrypt(_nonce(id), compressed, None)
        if not (self._store and self._upload(id, data)):
            self._put_row(id, None, data)
        del self._buffer[:CHUNK_BYTES]
        self._chunks += 1

    def _upload(self, id: ChunkId, data: bytes) -> bool:
        """Write a chunk to the fsspec store. If that fails, return False and stop using the store.

        The caller then saves the chunk in the database. Raising instead would leave in doubt a step
        that has already run.
        """
        location = f"{self._store}/{id.seq}-{id.pack:016x}-{id.number}"
        self._put_row(id, location, None)  # first, so that pruning finds the object after a crash
        try:
            file_stores.write(location, data)
        except Exception as error:  # each store's library has errors of its own
            log.warning(
                "The store %s failed, so this step's files are saved in the database. %s",
                self._store,
                safe_detail(describe_error(error)),
            )
            self._store = None
            return False
        self._put_row(id, location, None)  # again, in case an erasure has deleted it meanwhile
        return True

    def _put_row(self, id: ChunkId, location: str | None, data: bytes | None) -> None:
        deadline = clock() + self._patience
        for failures in count(1):
            try:
                self._ledger.run(job_files.put(id, self._ledger.check(), location, data))
                return
            except DatabaseUnavailable:
                if clock() > deadline:
                    raise
            time.sleep(RECONNECT.delay_after(failures))


class PackReader:
    """Reads saved files and results back from their packs.

    It caches only the latest chunk, so reading a pack's blobs in order of offset is fastest.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._latest: tuple[ChunkId, bytes] | None = None

    def read(self, blob: Blob) -> bytes:
        return b"".join(self.pieces(blob))

    def pieces(self, blob: Blob) -> Iterator[bytes]:
        """Yield the blob's bytes in pieces, then raise WorkspaceError if its digest is wrong."""
        position, end, digest = blob.offset, blob.offset + blob.size, sha256()
        while position < end:
            number, start = divmod(position, CHUNK_BYTES)
            size = min(end - position, CHUNK_BYTES - start)
            piece = self._chunk(blob.pack, number)[start : start + size]
            digest.update(piece)
            position += size
            yield piece
        if digest.digest() != blob.digest:
            raise _unreadable(blob.pack, "do not match their digest")

    def _chunk(self, pack: Pack, number: int) -> bytes:
        from cryptography.exceptions import InvalidTag

        id, latest = ChunkId(pack.seq, pack.id, number), self._latest
        if latest is None or latest[0] != id:
            try:
                compressed = _cipher(pack).decrypt(_nonce(id), self._fetch(pack, id), None)
            except InvalidTag:
                raise _unreadable(pack, "have been damaged") from None
            self._latest = latest = id, zlib.decompress(compressed)
        return latest[1]

    def _fetch(self, pack: Pack, id: ChunkId) -> bytes:
        stored = self._ledger.run(job_files.get(id))
        if stored is None:
            raise _unreadable(pack, "are missing, perhaps because that step was erased")
        if isinstance(stored, bytes):
            return stored
        try:
            return file_stores.read(stored)
        except Exception as error:  # each store's library has errors of its own
            cause = safe_detail(describe_error(error))
            raise _unreadable(pack, f"can't be read from {stored} ({cause})") from error


def _cipher(pack: Pack) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # slow to import

    return AESGCM(pack.key)


def _nonce(id: ChunkId) -> bytes:
    return id.number.to_bytes(12)  # never repeats under one key, since each pack has its own


def _unreadable(pack: Pack, problem: str) -> WorkspaceError:
    return WorkspaceError(
        f"The files that the step with seq {pack.seq} saved {problem}. No step was run again. "
        "Make them readable, from a backup if need be, and run the job again."
    )
