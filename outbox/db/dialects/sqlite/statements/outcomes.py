"""SQLite's SQL for `outbox.store.delivery.outcomes`."""

updated_token = "token"  # RETURNING does not know the table's alias
