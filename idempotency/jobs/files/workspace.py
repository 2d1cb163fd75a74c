"""Saves, replays and undoes the changes that a job's steps make to its workspace folder.

A step saves only its changes to the folder. A resumed job starts with an empty folder, and applies
each step's changes as it replays that step, so code between steps sees what it saw the first time.
"""

import tempfile
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import IO

from msgspec import Struct

from idempotency.jobs.files.errors import WorkspaceError
from idempotency.jobs.files.folder import VANISHED, Folder
from idempotency.jobs.files.packs import CHUNK_BYTES, Blob, PackReader, PackWriter
from idempotency.jobs.files.trees import (
    Changes,
    Entry,
    Tree,
    changes_between,
    size_of,
    with_changes,
)

MAX_BYTES = 2**30


class Manifest(Struct):
    """What one step changed in the folder, and where the changed files' contents are saved."""

    changes: Changes = {}
    blobs: list[Blob] = []


class Workspace:
    """Tracks what each step of one run does to the job's folder. Creating it empties the folder.

    For each step, call `begin_step`, then `save` if the step ran, and end with `keep`, `replay` or
    `undo`.
    """

    def __init__(self, folder: Folder, reader: PackReader, max_bytes: int) -> None:
        self.folder, self._reader, self._max_bytes = folder, reader, max_bytes
        # A step that exceeds `max_bytes` has already acted, so its files are saved up to this size.
        self._most_saved = 2 * max_bytes
        self._saved: Tree = {}  # the sum of all steps' changes so far
        self._blobs: dict[bytes, Blob] = {}  # all that those steps have saved, by digest
        self._before: Tree = {}  # the folder when the current step began
        self._is_half_edited = True  # whether the folder must be put back to `_before`
        # Copies of the files that code between steps has written, with which a step is undone.
        self._copies: IO[bytes] | None = None
        self._copied: dict[bytes, tuple[int, int]] = {}  # by digest: the offset and the size
        self.undo()

    def begin_step(self) -> None:
        """Note the folder's contents, for `undo`. Raise WorkspaceError if it is over the limit."""
        if self._is_half_edited:  # the last step could not even be undone
            self.undo()
        tree = self.folder.scan(self._max_bytes)
        if (size := size_of(tree)) > self._max_bytes:
            raise WorkspaceError(
                f"The workspace {self.folder.path} holds {size:,} bytes, and its limit is "
                f"{self._max_bytes:,}. Earlier steps are saved, and this one did not run. Raise "
                "`max_bytes`, or delete files before this step."
            )
        self._drop_copies()
        with self.folder.readable(tree):
            for path, entry in list(tree.items()):
                if entry.is_file and entry.content not in self._blobs:
                    try:
                        tree[path] = self._copy(path, entry)
                    except VANISHED:
                        del tree[path]
        self._before, self._is_half_edited = tree, True

    def save(self, writer: PackWriter) -> Manifest:
        """Write new and changed files to the step's pack, and return the list of its changes."""
        tree = self.folder.scan(self._most_saved)
        if (size := size_of(tree)) > self._most_saved:
            raise WorkspaceError(
                f"The step ran, but left {size:,} bytes in {self.folder.path}, which is over twice "
                f"the limit of {self._max_bytes:,}. Its result and edits are discarded. Raise "
                "`max_bytes`, or write large files outside the workspace."
            )
        # Sockets, pipes and devices have no content, and are of no use on another host.
        storable = {p: e for p, e in tree.items() if e.is_file or e.is_folder or e.is_link}
        changes, blobs = changes_between(self._saved, storable), dict[bytes, Blob]()
        with self.folder.readable(tree):
            for path, entry in list(changes.items()):
                if entry and entry.is_file:
                    known = blobs.get(entry.content) or self._blobs.get(entry.content)
                    try:
                        blob = known or writer.add(self.folder.pieces(path))
                    except VANISHED:
                        changes[path] = None
                        continue
                    blobs[blob.digest] = blob
                    # Another process may have written to the file since the scan.
                    changes[path] = Entry(entry.mode, blob.size, blob.digest)
        return Manifest(changes, list(blobs.values()))

    def keep(self, manifest: Manifest) -> None:
        """End a step that ran in this process: its result is committed, so its edits stay."""
        self._saved, self._is_half_edited = self._after(manifest), False

    def replay(self, manifest: Manifest) -> None:
        """End a step that an earlier run completed, by applying its saved changes to the folder."""
        saved = self._after(manifest)
        self._rewrite(self._before, saved)
        self._saved, self._is_half_edited = saved, False

    def undo(self) -> None:
        """Put the folder back as it was when the step began."""
        current = self.folder.scan(self._most_saved if self._before else 0)  # 0: hash nothing
        self._rewrite(current, self._before)
        self._is_half_edited = False

    def discard_attempt(self) -> None:
        """Undo an attempt's edits without ending the step, which is then retried or replayed."""
        self.undo()
        self._is_half_edited = True

    def close(self, *, is_at_rest: bool) -> None:
        self._drop_copies()
        self.folder.release(is_at_rest=is_at_rest)

    def _after(self, manifest: Manifest) -> Tree:
        self._blobs.update((blob.digest, blob) for blob in manifest.blobs)
        return with_changes(self._saved, manifest.changes) if manifest.changes else self._saved

    def _rewrite(self, current: Tree, wanted: Tree) -> None:
        def place(digest: bytes) -> tuple[int, int]:
            blob = self._blobs.get(digest)
            return (blob.pack.id, blob.offset) if blob else (0, 0)

        self.folder.rewrite(current, wanted, self._read, place)

    def _read(self, digest: bytes) -> Iterable[bytes]:
        if digest in self._copied:
            return self._read_copy(*self._copied[digest])
        return self._reader.pieces(self._blobs[digest])

    def _copy(self, path: bytes, entry: Entry) -> Entry:
        """Keep a temporary copy of a file that no step has saved, so that `undo` can restore it.

        Return an entry with the size and digest of what was copied. It differs from `entry` if
        another process has written to the file since the folder was scanned.
        """
        if self._copies is None:
            self._copies = tempfile.TemporaryFile(dir=self.folder.path)  # noqa: SIM115
        offset, size, digest = self._copies.tell(), 0, sha256()
        for piece in self.folder.pieces(path):
            digest.update(piece)
            size += self._copies.write(piece)
        self._copied[digest.digest()] = offset, size
        return Entry(entry.mode, size, digest.digest())

    def _read_copy(self, offset: int, size: int) -> Iterator[bytes]:
        assert self._copies is not None
        self._copies.seek(offset)
        for done in range(0, size, CHUNK_BYTES):
            yield self._copies.read(min(CHUNK_BYTES, size - done))

    def _drop_copies(self) -> None:
        if self._copies is not None:
            self._copies.close()
        self._copies, self._copied = None, {}
