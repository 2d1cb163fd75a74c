"""Cursors: how far a job has read its input, committed together with the effects that it made.

In this package a job is any code that reads an input through a cursor. A step is one numbered entry
in a cursor's history, and a schema is the label of a position's format.
"""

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
