"""Saves a step's files and its large result in a pack, and points to it from the step's result.

The pack is written first, and is used only once that result is committed. So a crash saves either
both or neither.
"""

import os
import threading
import weakref
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from idempotency.calls.attempts import CallerAttempt
from idempotency.calls.flows import Blocking, Flow
from idempotency.calls.performing import ResultKeeper
from idempotency.jobs.files.errors import WorkspaceError
from idempotency.jobs.files.folder import Folder
from idempotency.jobs.files.packs import Blob, PackReader, PackWriter
from idempotency.jobs.files.workspace import Manifest, Workspace
from idempotency.serialization import results
from outbox.errors import ResultUnavailable, SettingsError
from outbox.ledger import Ledger
from outbox.model.effects import Effect
from outbox.model.results import MAX_RESULT_BYTES, stored_result
from outbox.store.delivery.rows import to_json
from outbox.store.idempotency import calls, job_files

R = TypeVar("R")

MAX_STEP_RESULT_BYTES = 256 * 2**20
INLINE_WITH_STORE = 64 * 2**10  # with an fsspec store, a larger result goes there
# Part of the stored format: a result is recognised as packed by this text.
_NOTE = "This step saved files or a large result, which only a job on schema 0004 or later reads."


class _Packed(Struct, omit_defaults=True):
    """The stored result of a step that has a pack: its return value, and where its blobs are.

    `note` is stored under the name that marks a result as impossible to replay. So an older
    release, which knows nothing of packs, refuses this result instead of misreading it.
    """

    note: str = field(name=results.NO_REPLAY)
    value: Any = None
    large_value: Blob | None = None  # the value's JSON, if it is too large for `value`
    files: Blob | None = None  # the step's `Manifest` of changed files


_PACKED_START = to_json(_Packed(_NOTE)).removesuffix("}")


class JobFiles(ResultKeeper):
    """Saves and restores the results of a job's steps, and its workspace's files if it has one.

    One instance serves one run. `store` is the URL of the fsspec store for new packs, or None for
    the database.
    """

    def __init__(self, ledger: Ledger, store: str | None) -> None:
        self._ledger, self._store, self._reader = ledger, store, PackReader(ledger)
        self._inline_bytes = INLINE_WITH_STORE if store else MAX_RESULT_BYTES
        self.workspace: Workspace | None = None
        self._step_is_running = threading.Lock()
        # The current step's changes to the folder: `_made` if it ran here, `_loaded` if replayed.
        self._made: Manifest | None = None
        self._loaded: Manifest | None = None
        self._close: weakref.finalize[..., JobFiles] | None = None  # closes the workspace, once

    @property
    def folder(self) -> Path | None:
        return self.workspace.folder.path if self.workspace else None

    def open_workspace(
        self, job: str, key: str, folder: str | os.PathLike[str], max_bytes: int
    ) -> Flow[Path]:
        """Lock the folder for this run of the job, empty it, and return its absolute path."""
        path = Path(os.path.realpath(folder))
        yield Blocking(lambda: self._open(self._ledger.effect_id(job, key), path, max_bytes))
        return path

    def _open(self, job_id: str, path: Path, max_bytes: int) -> None:
        if type(max_bytes) is not int or max_bytes < 1:
            raise SettingsError(f"max_bytes is {max_bytes!r:.40}. Give a number, such as 2**30.")
        if self.workspace is not None:
            raise WorkspaceError(
                f"This job has the workspace {self.workspace.folder.path} already. Use subfolders."
            )
        # The folder may hold the only copy of the files of a job that has been pruned since.
        emptied = self._ledger.run(job_files.emptied_step(job_id))
        if emptied and (seen := self._ledger.run(calls.find(emptied))):
            raise results.why_pruned(seen.effect)
        try:
            self.workspace = Workspace(Folder(path, job_id), self._reader, max_bytes)
        except OSError as error:
            raise WorkspaceError(
                f"Cannot use {path} as a workspace: {error}. Name a folder that can be written to."
            ) from None
        # A job with no `with` block lets its folder go when it is dropped or the process exits.
        close = partial(_close, self.workspace, self._step_is_running, os.getpid())
        self._close = weakref.finalize(self, close)

    def close(self) -> Flow[None]:
        """Unlock the workspace folder, if there is one, so that other runs can use it."""
        if self._close is not None:
            yield Blocking(self._close)

    def around(self, step: Flow[R]) -> Flow[R]:
        """Wrap a step's flow so that the workspace matches the step's outcome when it ends.

        A step that ran keeps its edits, a replayed one has its saved edits applied, and a failed
        one has its edits undone.
        """
        return step if self.workspace is None else self._in_workspace(self.workspace, step)

    def store(self, result: Any, kind: Any, attempt: CallerAttempt) -> Flow[Any]:
        value = results.to_stored(result, kind, attempt.effect, MAX_STEP_RESULT_BYTES)
        text = msgspec.json.encode(value)
        if self.workspace is None and len(text) <= self._inline_bytes:
            return value
        return (yield Blocking(partial(self._write_pack, attempt, value, text)))

    def load(self, effect: Effect, kind: Any) -> Flow[Any]:
        # A step that a lookup or an operator settled has no record of its files, so it gets None.
        # Any other step with no pack is known to have changed no file.
        manifest = None if effect.status.applied_by is None else Manifest()
        unpacked = effect
        if (effect.result_json or "").startswith(_PACKED_START):
            unpacked, manifest = yield Blocking(partial(self._read_pack, effect))
        self._made, self._loaded = None, manifest
        try:
            return results.from_stored(unpacked, kind)
        except ResultUnavailable as error:
            error.effect = effect  # a step is reopened only if its result is still as stored
            raise

    def discard_attempt(self) -> Flow[None]:
        self._made = self._loaded = None
        if self.workspace is not None:
            yield Blocking(self.workspace.discard_attempt)

    def _in_workspace(self, workspace: Workspace, step: Flow[R]) -> Flow[R]:
        is_open = self._close is not None and self._close.alive
        if not is_open or not self._step_is_running.acquire(blocking=False):
            raise WorkspaceError(
                "In a job with a workspace, steps run one at a time and inside its `with` block, "
                "or one could save another's half-made edits. This step did not run. Await each "
                "step before the next, or do the parallel work inside one step."
            )
        try:
            self._made = self._loaded = None
            yield Blocking(workspace.begin_step)
            try:
                result = yield from step
            except GeneratorExit:
                raise
            except BaseException as error:
                # The files of a step whose value can't be read are still good.
                is_saved = isinstance(error, ResultUnavailable) and self._loaded is not None
                yield Blocking(partial(self._end_step, workspace) if is_saved else workspace.undo)
                raise
            yield Blocking(partial(self._end_step, workspace))
            return result
        finally:
            self._step_is_running.release()

    def _end_step(self, workspace: Workspace) -> None:
        if self._loaded is not None:
            workspace.replay(self._loaded)
        elif self._made is not None:
            workspace.keep(self._made)
        else:
            workspace.undo()

    def _write_pack(self, attempt: CallerAttempt, value: Any, text: bytes) -> Any:
        """Write a pack with the step's changed files, and with its return value if that is large.

        Return what to store as the step's result: a pointer to the pack, or `value` if none is
        needed.
        """
        writer = PackWriter(self._ledger, attempt.effect.seq, self._store, attempt.claim.lease)
        packed = _Packed(_NOTE, value)
        if self.workspace is not None:
            self._made, self._loaded = self.workspace.save(writer), None
            if self._made.changes:
                packed.files = writer.add([msgspec.msgpack.encode(self._made)])
        if len(text) > self._inline_bytes or stored_result(msgspec.to_builtins(packed))[1]:
            packed.value, packed.large_value = None, writer.add([text])
        writer.close()
        return msgspec.to_builtins(packed) if packed.files or packed.large_value else value

    def _read_pack(self, effect: Effect) -> tuple[Effect, Manifest]:
        """Read a step's pack. Return the effect with its real result, and its changes to files."""
        packed = msgspec.json.decode(effect.result_json or "", type=_Packed)
        manifest = Manifest()
        if packed.files and self.workspace:
            manifest = msgspec.msgpack.decode(self._reader.read(packed.files), type=Manifest)
        large = packed.large_value
        text = self._reader.read(large).decode() if large else to_json(packed.value)
        return msgspec.structs.replace(effect, result_json=text), manifest


def _close(workspace: Workspace, step_is_running: threading.Lock, pid: int) -> None:
    if os.getpid() == pid:  # a forked child must leave the folder to its parent
        workspace.close(is_at_rest=not step_is_running.locked())
