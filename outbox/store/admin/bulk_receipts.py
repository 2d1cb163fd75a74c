"""Stores a receipt for each action on many effects that is confirmed in the dashboard.

A browser sends a form again on a reload or a double click, perhaps to another worker. The receipt
lets only the first request act, and tells the others what it did.
"""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from outbox.db.sql import BEGIN, Program, Sql, micros
from outbox.model.effects import moment

_KEPT_SECONDS = 30 * 86400
_SILENT_SECONDS = 60  # an action reports after each batch, so one this quiet has probably died

_FORGET = Sql("DELETE FROM {receipts} WHERE updated_at < {now} - CAST(:kept AS bigint)")
_OPEN = Sql("""INSERT INTO {receipts}
    (id, action, actor, reason, selected, changed, skipped, updated_at)
    VALUES (:id, :action, :actor, :reason, :selected, 0, '{}', {now})
    ON CONFLICT (id) DO NOTHING RETURNING id""")
_UPDATE = Sql("""UPDATE {receipts} SET changed = :changed, skipped = :skipped, updated_at = {now}
    WHERE id = :id""")
_READ = Sql("""SELECT action, actor, reason, selected, changed, skipped, updated_at, {now}
    FROM {receipts} WHERE id = :id""")


class BulkReceipt(NamedTuple):
    """The receipt of an action on many effects: what was asked, and how far the action has got."""

    action: str
    actor: str
    reason: str
    selected: int
    changed: int
    skipped: dict[str, int]
    updated_at: datetime
    is_silent: bool  # it has reported no progress for so long that its worker has probably died

    @property
    def is_finished(self) -> bool:
        return self.changed + sum(self.skipped.values()) >= self.selected


def open_new(id: str, action: str, actor: str, reason: str, selected: int) -> Program[bool]:
    """Create the receipt and return True, or return False if another request already has."""
    yield BEGIN()
    yield _FORGET(kept=micros(_KEPT_SECONDS))
    return bool((yield _OPEN(id=id, action=action, actor=actor, reason=reason, selected=selected)))


def update(id: str, changed: int, skipped: Mapping[str, int]) -> Program[None]:
    """Save the action's totals so far on its receipt."""
    yield BEGIN()
    yield _UPDATE(id=id, changed=changed, skipped=json.dumps(skipped))


def read(id: str) -> Program[BulkReceipt | None]:
    """Return the receipt with this id, or None if there is none."""
    for action, actor, reason, selected, changed, skipped, at, now in (yield _READ(id=id)):
        is_silent = now - at > micros(_SILENT_SECONDS)
        counts = selected, changed, json.loads(skipped)
        return BulkReceipt(action, actor, reason, *counts, moment(at / 1e6), is_silent)
    return None
