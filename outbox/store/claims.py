"""Migration 0001 imports `SITE` from here, and a released migration is never edited.

The code for claims is in `outbox.store.delivery.claims`.
"""

from outbox.db.dialects.postgresql.statements.recovery import SITE

__all__ = ["SITE"]
