"""Stores the encrypted chunks that hold jobs' files and large results, or the URLs of such chunks.

A chunk belongs to the step that wrote it. The key that decrypts the chunk is in that step's result.
So pruning or erasing the step makes the chunk unreadable at once, and the chunk can be deleted
later.
"""

from collections.abc import Sequence
from typing import NamedTuple

from outbox.db.sql import Program, Sql

_PUT = Sql("""INSERT INTO {job_files} (seq, pack, number, namespace, location, data)
    VALUES (:seq, :pack, :number, :namespace, :location, :data)
    ON CONFLICT (seq, pack, number) DO UPDATE
    SET location = excluded.location, data = excluded.data""")
_GET = Sql("""SELECT location, data FROM {job_files}
    WHERE seq = :seq AND pack = :pack AND number = :number""")
_UNUSED = Sql("""SELECT f.seq, f.pack, f.number, f.namespace, f.location FROM {job_files} f
    WHERE (f.seq, f.pack, f.number) > (:seq, :pack, :number)
        AND coalesce((SELECT key FROM {effects} WHERE seq = f.seq), '') = ''
    ORDER BY f.seq, f.pack, f.number LIMIT :limit""")
_DELETE = Sql(
    "DELETE FROM {job_files} WHERE (seq, pack, number) IN (SELECT seq, pack, number FROM {gone})",
    gone="seq bigint, pack bigint, number integer",
)
_EMPTIED_STEP = Sql("""SELECT CAST(e.id AS text)
    FROM {places} p {probe: {effects} e; e.id = p.effect}
    WHERE p.job = :job AND e.key = '' LIMIT 1""")


class ChunkId(NamedTuple):
    seq: int  # of the step that wrote the chunk
    pack: int  # tells the step's attempts apart
    number: int


class UnusedChunk(NamedTuple):
    id: ChunkId
    namespace: str  # of the installation that wrote it, which differs after `outbox detach`
    location: str | None


def put(id: ChunkId, namespace: str, location: str | None, data: bytes | None) -> Program[None]:
    """Store a chunk: either its `data`, or the URL (`location`) at which the data is kept."""
    yield _PUT(**id._asdict(), namespace=namespace, location=location, data=data)


def get(id: ChunkId) -> Program[str | bytes | None]:
    """Return the chunk's data, or the URL at which it is kept, or None if it has been deleted."""
    for location, data in (yield _GET(**id._asdict())):
        return str(location) if data is None else bytes(data)
    return None


def unused(after: ChunkId, limit: int) -> Program[list[UnusedChunk]]:
    """Return up to `limit` chunks with ids above `after` whose steps have been pruned or erased."""
    rows = yield _UNUSED(**after._asdict(), limit=limit)
    return [UnusedChunk(ChunkId(*row[:3]), *row[3:]) for row in rows]


def delete(ids: Sequence[ChunkId]) -> Program[None]:
    yield _DELETE(gone=ids)


def emptied_step(job: str) -> Program[str | None]:
    """Return the effect id of one of the job's pruned or erased steps, or None if it has none."""
    rows = yield _EMPTIED_STEP(job=job)
    return rows[0][0] if rows else None
