"""`outbox demo`: kills real relays mid-call, then counts what the providers really applied."""
