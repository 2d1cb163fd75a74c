"""A job's workspace folder on disk: locks it for one run, scans it, and rewrites its files."""

# Paths are bytes here, since a name need not be text, and pathlib takes no bytes.
# ruff: noqa: PTH101, PTH102, PTH108, PTH115, PTH116, PTH123, PTH208, PTH211

import os
import stat
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct

from idempotency.jobs.files.errors import WorkspaceError
from idempotency.jobs.files.trees import MARKER, Entry, Tree, changes_between

_PIECE_BYTES = 2**20
_OWNER = stat.S_IRWXU
# A process that a step leaves running, such as `git gc`, may delete a file that we have listed.
VANISHED = FileNotFoundError, NotADirectoryError


class _Marker(Struct):
    """The content of the marker file, which records which job a workspace folder belongs to."""

    job: str  # the job's id, not its key, which may be personal data that erasure can't reach here
    # A digest of each file's path, size and time when the last run ended. None after a crash.
    left: set[bytes] | None = None


class _Stamp(NamedTuple):
    """The metadata that shows whether a file has been edited since it was last read.

    It misses only an edit within the same tick of the file system's clock as the previous edit.
    """

    inode: int
    size: int
    modified_at: int
    changed_at: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Folder:
    """A job's workspace folder, locked so that no other run can use it until `release`.

    Creating one raises WorkspaceError, and changes nothing, if the folder has files that this job
    did not leave there.
    """

    def __init__(self, path: Path, job: str) -> None:
        self.path, self._root, self._job = path, os.fsencode(path), job
        self._marker = self._full(MARKER)
        self._digests: dict[bytes, tuple[_Stamp, bytes]] = {}
        for parent in path.parents:
            if os.path.lexists(parent / os.fsdecode(MARKER)):
                raise self._refusal(f"is inside {parent}, which is a job's workspace")
        self._lock()
        try:
            self._refuse_others_files()
            self._write_marker()
        except BaseException:
            self._unlock()
            raise

    def release(self, *, is_at_rest: bool) -> None:
        """Unlock the folder. `is_at_rest` says that no step can still be editing it.

        If so, the files are first listed in the folder's marker file (see `_Marker`). The next run
        can then notice files that a person has added or edited since, and refuse to delete them.
        """
        with suppress(OSError):  # the job may have deleted its folder
            if is_at_rest and self._is_in_place():
                self._write_marker(set(self._listing().values()))
        self._unlock()

    def scan(self, max_bytes: int) -> Tree:
        """Return every path in the folder, with its mode, its size and its content's digest.

        A file is read only if it may have changed since the last scan. If the folder holds over
        `max_bytes`, none is read, and those that may have changed get no digest.
        """
        now = self._keep_hold()
        tree, digests = {}, {}
        with self._walk() as found:
            sizes = (status.st_size for status in found.values() if stat.S_ISREG(status.st_mode))
            may_read = sum(sizes) <= max_bytes
            for path, status in found.items():
                mode = stat.S_IFMT(status.st_mode) | status.st_mode & 0o777
                with suppress(*VANISHED):
                    if stat.S_ISLNK(mode):
                        tree[path] = Entry(stat.S_IFLNK, content=os.readlink(self._full(path)))
                    elif stat.S_ISREG(mode):
                        stamp = _Stamp.of(status)
                        last_stamp, digest = self._digests.get(path, (None, b""))
                        if stamp != last_stamp:
                            digest = self._digest(path) if may_read else b""
                        if (
                            digest and stamp.changed_at < now
                        ):  # else a new edit could keep its stamp
                            digests[path] = stamp, digest
                        tree[path] = Entry(mode, stamp.size, digest)
                    else:
                        tree[path] = Entry(mode)
        self._digests = digests
        return tree

    @contextmanager
    def readable(self, tree: Tree) -> Iterator[None]:
        """Within the block, let us enter each subfolder in `tree`, whatever its permissions."""
        with ExitStack() as undo:
            for path, entry in tree.items():
                if entry.is_folder:
                    _permit(self._full(path), entry.mode, _OWNER, undo)
            yield

    def pieces(self, path: bytes) -> Iterator[bytes]:
        """Yield a file's content, even if its mode forbids reading."""
        full = self._full(path)
        with ExitStack() as undo:
            _permit(full, os.lstat(full).st_mode, stat.S_IRUSR, undo)
            descriptor = os.open(full, os.O_RDONLY | os.O_NOFOLLOW)
        with open(descriptor, "rb", buffering=0) as file:
            yield from iter(partial(file.read, _PIECE_BYTES), b"")

    def rewrite(
        self,
        current: Tree,
        wanted: Tree,
        read: Callable[[bytes], Iterable[bytes]],
        order: Callable[[bytes], Any],
    ) -> None:
        """Change the folder's files from `current`, a recent scan, to `wanted`.

        `read` gives a file's content by its digest, and is called for digests sorted by `order`.
        Files are replaced and never edited, since one may be a hard link to a file outside. No
        symbolic link is followed: what is in the way is removed first, and creating fails if
        anything is left.
        """
        changed = sorted(changes_between(current, wanted))
        if not changed:
            return
        folders = {path for path, entry in wanted.items() if entry.is_folder}
        kept = {path for path in folders if path in current and current[path].is_folder}
        unset = {path for path in changed if path in folders}  # the folders that need their mode
        for path, entry in current.items():
            if entry.is_folder and entry.mode & _OWNER != _OWNER:
                os.chmod(self._full(path), entry.mode & 0o777 | _OWNER)
                unset |= {path} & kept
        for path in reversed(changed):
            if path in current and path not in kept:
                with suppress(*VANISHED):
                    (os.rmdir if current[path].is_folder else os.unlink)(self._full(path))
        new = {path: wanted[path] for path in changed if path in wanted and path not in kept}
        for path, entry in new.items():
            if entry.is_folder:
                os.mkdir(self._full(path), _OWNER)
            elif entry.is_link:
                os.symlink(entry.content, self._full(path))
        files = [path for path, entry in new.items() if entry.is_file]
        for path in sorted(files, key=lambda path: order(new[path].content)):
            self._create(path, new[path].mode, read(new[path].content))
        for path in sorted(unset, reverse=True):
            os.chmod(self._full(path), wanted[path].mode & 0o777)

    def _create(self, path: bytes, mode: int, pieces: Iterable[bytes]) -> None:
        full = self._full(path)
        with open(os.open(full, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            try:
                file.writelines(pieces)
            except BaseException:  # such as a digest that does not match
                os.unlink(full)
                raise
            os.fchmod(file.fileno(), mode & 0o777)

    def _digest(self, path: bytes) -> bytes:
        digest = sha256()
        for piece in self.pieces(path):
            digest.update(piece)
        return digest.digest()

    @contextmanager
    def _walk(self) -> Iterator[dict[bytes, os.stat_result]]:
        """Yield a dict with the `lstat` of every path in the folder but the marker, parents first.

        Links are not followed. Inside the block, subfolders can be entered whatever their modes.
        """
        found, unread = {}, [b""]
        with ExitStack() as undo:
            while unread:
                prefix = unread.pop()
                paths = set()
                with suppress(*VANISHED):
                    paths = {prefix + name for name in os.listdir(self._full(prefix))}
                for path in paths - {MARKER}:
                    with suppress(*VANISHED):
                        found[path] = status = os.lstat(self._full(path))
                        if stat.S_ISDIR(status.st_mode):
                            _permit(self._full(path), status.st_mode, _OWNER, undo)
                            unread.append(path + b"/")
            yield found

    def _full(self, path: bytes) -> bytes:
        return self._root + b"/" + path

    def _lock(self) -> None:
        """Create the folder if need be, and lock it. The lock ends with the process."""
        import fcntl  # here, so that Windows can import jobs

        self.path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                raise self._refusal("is in use by a run of a job that has not ended") from None
            raise
        pid = os.getpid()

        def unlock() -> None:
            if os.getpid() == pid:  # closing is not enough while a forked child has a copy
                fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

        self._locked, self._unlock = os.fstat(descriptor), weakref.finalize(self, unlock)

    def _is_in_place(self) -> bool:
        """Return whether the path still leads to the folder that we have locked."""
        return os.path.lexists(self._root) and os.path.samestat(os.lstat(self._root), self._locked)

    def _keep_hold(self) -> int:
        """Recreate and lock the folder, and rewrite its marker, if a step has deleted them.

        Return the current time on the file system's clock, which may differ from this host's.
        """
        if not self._is_in_place():
            if os.path.realpath(self._root) != self._root:
                raise self._refusal("has been replaced by a link")
            self._unlock()
            self._lock()
        try:
            os.utime(self._marker, follow_symlinks=False)
        except FileNotFoundError:
            self._write_marker()
        return os.lstat(self._marker).st_ctime_ns

    def _write_marker(self, left: set[bytes] | None = None) -> None:
        """Overwrite the marker file with the job's id and `left`, a digest for each file left.

        The id comes first and never changes, so a crash during the write leaves it intact.
        """
        descriptor = os.open(self._marker, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        with open(descriptor, "wb") as file:
            file.write(msgspec.json.encode(_Marker(self._job, left)))
            file.truncate()

    def _refuse_others_files(self) -> None:
        """Raise WorkspaceError if emptying the folder could destroy files of someone else."""
        names = set(os.listdir(self._root))
        if MARKER not in names:
            if names:
                raise self._refusal("is not empty, and a workspace is emptied when its job starts")
            if os.path.samestat(os.stat("."), self._locked):
                raise self._refusal("is the working directory, to which other code may write")
        if names <= {MARKER}:
            return
        text = b"".join(self.pieces(MARKER))
        if self._job.encode() not in text:
            raise self._refusal("holds the files of another job")
        with suppress(msgspec.DecodeError):
            if (left := msgspec.json.decode(text, type=_Marker).left) is not None:
                for path, digest in self._listing().items():
                    if digest not in left:
                        raise WorkspaceError(
                            f"{os.fsdecode(path)!r} in {self.path} was added or changed since the "
                            "job last ran, and resuming would discard that. Nothing was changed. "
                            "Move the file out of the folder, and run the job again."
                        )

    def _listing(self) -> dict[bytes, bytes]:
        """Return a digest of the path, size and time of each file and link, by its path."""
        with self._walk() as found:
            return {
                path: sha256(b"%d %d %b" % (status.st_size, status.st_mtime_ns, path)).digest()[:12]
                for path, status in found.items()
                if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
            }

    def _refusal(self, problem: str) -> WorkspaceError:
        return WorkspaceError(
            f"The folder {self.path} {problem}. Nothing in it was changed. Give each job a new or "
            'empty folder of its own, such as f"work/{id}", and open the job in a `with` block.'
        )


def _permit(path: bytes, mode: int, needed: int, undo: ExitStack) -> None:
    """Add the permission bits `needed` to a path, and register in `undo` to restore its `mode`."""
    if mode & needed != needed:
        os.chmod(path, stat.S_IMODE(mode) | needed)
        undo.callback(os.chmod, path, stat.S_IMODE(mode))
