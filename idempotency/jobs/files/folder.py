"""A job's folder on this host: takes it for one run, reads what it holds, and rewrites it."""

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
    """What the marker file says."""

    job: str  # the job's id. Its key may be personal data, which erasure could not reach here
    # A digest of each file's path, size and time when the last run ended. None after a crash.
    left: set[bytes] | None = None


class _Stamp(NamedTuple):
    """A file's metadata. An edit changes it, unless it comes in the same tick as the last one."""

    inode: int
    size: int
    modified_at: int
    changed_at: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Folder:
    """A folder that belongs to one job, and that no other run can take until `release`.

    Raises WorkspaceError, and changes nothing, if the folder holds anything of somebody else's.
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
        """Let other runs take the folder. `is_at_rest` says that no step may still be editing it.

        If so, this notes which files it has, so that the next run can tell them from a person's.
        """
        with suppress(OSError):  # the job may have deleted its folder
            if is_at_rest and self._is_in_place():
                self._write_marker(set(self._listing().values()))
        self._unlock()

    def scan(self, max_bytes: int) -> Tree:
        """Return all that the folder holds. Files are read only if they may have changed.

        If the folder holds over `max_bytes`, none is read, and those files get no digest.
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
                        if digest and stamp.changed_at < now:  # an edit in this tick could hide
                            digests[path] = stamp, digest
                        tree[path] = Entry(mode, stamp.size, digest)
                    else:
                        tree[path] = Entry(mode)
        self._digests = digests
        return tree

    @contextmanager
    def readable(self, tree: Tree) -> Iterator[None]:
        """Let `pieces` reach the files of `tree`, a recent scan, whatever their folders' modes."""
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
        """Change the folder from `current`, a recent scan, to `wanted`.

        `read` gives a file's content by its digest, and is called for digests sorted by `order`.
        Files are replaced and never edited, since one may be a hard link to a file outside. Nothing
        follows a link: what is in the way is removed first, and creating fails if anything is left.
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
        """Give the status of everything but the marker, parents first. Links are not followed.

        Inside the block, folders whose modes forbid it can be entered.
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
        """Put back the folder, its lock or its marker if a step has deleted them.

        Returns the time on the file system's own clock, which may differ from this host's.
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
        """Rewrite the marker in place. A crash half-way still leaves the job's id at its start."""
        descriptor = os.open(self._marker, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        with open(descriptor, "wb") as file:
            file.write(msgspec.json.encode(_Marker(self._job, left)))
            file.truncate()

    def _refuse_others_files(self) -> None:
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
    """Add the permissions `needed` to a path whose mode is `mode`, until `undo` closes."""
    if mode & needed != needed:
        os.chmod(path, stat.S_IMODE(mode) | needed)
        undo.callback(os.chmod, path, stat.S_IMODE(mode))
