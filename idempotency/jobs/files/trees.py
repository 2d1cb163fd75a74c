"""Describes a folder's contents as a dict of paths, and compares and updates such dicts. No I/O."""

import os
import stat
from typing import TypeAlias

from msgspec import Struct

from idempotency.jobs.files.errors import WorkspaceError

MARKER = b".onceward-workspace"  # the file that says which job a folder belongs to
FOLDER_MODE = stat.S_IFDIR | 0o755


class Entry(Struct, frozen=True, array_like=True):
    """A file, a folder or a symbolic link. `mode` has its type and its permissions."""

    mode: int
    size: int = 0
    content: bytes = b""  # a file's SHA-256 digest, or a link's target

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


# Paths are relative and are bytes, since a name need not be text in any encoding.
Tree: TypeAlias = dict[bytes, Entry]
Changes: TypeAlias = dict[bytes, Entry | None]  # None for what was deleted


def size_of(tree: Tree) -> int:
    return sum(entry.size for entry in tree.values())


def changes_between(old: Tree, new: Tree) -> Changes:
    changes: Changes = dict.fromkeys(old.keys() - new.keys())
    return changes | {path: entry for path, entry in new.items() if old.get(path) != entry}


def with_changes(tree: Tree, changes: Changes) -> Tree:
    """Return a copy of `tree` with a step's changes applied.

    Every path in the result has real folders as its parents, so no file is ever restored through a
    symbolic link. That holds even if the changes were made to another tree, as happens when an
    earlier step has been run again.
    """
    tree = dict(tree)
    replaced = set()
    for path, entry in sorted(changes.items()):
        _check_path(path)
        if (old := tree.pop(path, None)) and old.is_folder and not (entry and entry.is_folder):
            replaced.add(path)
        if entry is not None:
            tree[path] = entry
            for parent in _parents(path):
                if parent not in tree or not tree[parent].is_folder:
                    tree[parent] = Entry(FOLDER_MODE)
    if replaced:
        tree = {path: entry for path, entry in tree.items() if replaced.isdisjoint(_parents(path))}
    return tree


def _parents(path: bytes) -> list[bytes]:
    names = path.split(b"/")
    return [b"/".join(names[:depth]) for depth in range(1, len(names))]


def _check_path(path: bytes) -> None:
    names = path.split(b"/")
    if names[0] == MARKER or b"\0" in path or {b"", b".", b".."}.intersection(names):
        raise WorkspaceError(
            f"A step's saved files include {os.fsdecode(path)!r}, which is no path inside a "
            "workspace, so none was restored. Check what else writes to the outbox's tables."
        )
