"""Cursors: a job's position, committed in the same transaction as the effects that it makes."""

from outbox.cursors.attribution import attributed, current_origin
from outbox.cursors.migration import Migration
from outbox.cursors.opening import CursorOptions
from outbox.cursors.operations import AsyncCursors, Cursors
from outbox.cursors.runs import AsyncCursor, Cursor
from outbox.cursors.sources import AsyncTableReader, TableReader, file_identity, table_identity

__all__ = [
    "AsyncCursor",
    "AsyncCursors",
    "AsyncTableReader",
    "Cursor",
    "CursorOptions",
    "Cursors",
    "Migration",
    "TableReader",
    "attributed",
    "current_origin",
    "file_identity",
    "table_identity",
]
