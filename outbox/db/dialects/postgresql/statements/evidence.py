"""PostgreSQL's SQL for `box.confirm`."""

from outbox.db.dialects.postgresql.statements.inserts import _wake_relays

# True if the transaction reads from a snapshot, which may be older than the effect.
begin_and_tell_if_stale = "SELECT current_setting('transaction_isolation') <> 'read committed'"
wake_relays = _wake_relays("u", "true")
