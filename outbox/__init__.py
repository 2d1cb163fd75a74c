"""Commit effect intents and cursors in the application's own transaction."""

from outbox.box import AsyncOutbox, Outbox
from outbox.cursors import AsyncCursor, Cursor
from outbox.effects import ABSENT, CantTell, Effect, Found
from outbox.errors import (
    ActionRefused,
    DatabaseUnavailable,
    EffectNotFound,
    InvalidIntent,
    InvalidKey,
    InvalidPayload,
    NamespaceMismatch,
    NotApplied,
    NoTransaction,
    OutboxError,
    PayloadMismatch,
    Rejected,
    SchemaError,
    SchemaMismatch,
    SettingsError,
    SourceChanged,
    StaleRun,
    WrongDatabase,
)
from outbox.intents import Intent, Receipt
from outbox.settings import Settings
from outbox.states import State

__all__ = [
    "ABSENT",
    "ActionRefused",
    "AsyncCursor",
    "AsyncOutbox",
    "CantTell",
    "Cursor",
    "DatabaseUnavailable",
    "Effect",
    "EffectNotFound",
    "Found",
    "Intent",
    "InvalidIntent",
    "InvalidKey",
    "InvalidPayload",
    "NamespaceMismatch",
    "NoTransaction",
    "NotApplied",
    "Outbox",
    "OutboxError",
    "PayloadMismatch",
    "Receipt",
    "Rejected",
    "SchemaError",
    "SchemaMismatch",
    "Settings",
    "SettingsError",
    "SourceChanged",
    "StaleRun",
    "State",
    "WrongDatabase",
]
