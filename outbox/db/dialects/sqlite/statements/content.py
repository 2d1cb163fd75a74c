"""SQLite's SQL for `outbox.store.delivery.content`."""

for_share = ""  # a writer has the whole database to itself
