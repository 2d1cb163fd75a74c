"""Deletes the saved files and large results of the steps that have been pruned or erased."""

import logging
from collections.abc import Iterator

from outbox.common.redaction import describe_error, safe_detail
from outbox.config import file_stores
from outbox.ledger import Ledger
from outbox.store.idempotency import job_files
from outbox.store.idempotency.job_files import ChunkId

log = logging.getLogger("outbox.prune")

_BATCH = 25  # a chunk has up to 4 MiB, and SQLite is locked while it deletes them


def delete_unused(ledger: Ledger) -> Iterator[None]:
    """Delete the saved files of pruned or erased job steps, and yield after each batch.

    The files are chunks in the database or in an fsspec store. If a store fails, its chunks are
    left for the next time. Nobody can read them meanwhile, since their encryption keys were deleted
    with the steps' results.
    """
    after = ChunkId(0, 0, 0)
    failed: set[str] = set()  # so that a store which is down is waited for only once
    while chunks := ledger.run(job_files.unused(after, _BATCH)):
        gone = [
            id
            for id, namespace, location in chunks
            # A detached copy must leave the objects that the original database still uses.
            if location is None or namespace != ledger.check() or _delete_object(location, failed)
        ]
        ledger.run(job_files.delete(gone))
        after = chunks[-1].id
        yield


def _delete_object(location: str, failed: set[str]) -> bool:
    """Delete the object at the URL `location`, and return whether that worked.

    A store that fails is added to `failed`, and a store in `failed` is not tried again.
    """
    store = location.rpartition("/")[0]
    if store not in failed:
        try:
            file_stores.delete(location)
        except Exception as error:  # each store's library has errors of its own
            failed.add(store)
            log.warning(
                "Files of pruned or erased jobs are still in %s, where they can't be decrypted any "
                "more. The next `outbox prune` tries again to delete them. %s",
                store,
                safe_detail(describe_error(error)),
            )
    return store not in failed
