"""PostgreSQL's SQL for `outbox.store.delivery.content`."""

for_share = "FOR SHARE"
