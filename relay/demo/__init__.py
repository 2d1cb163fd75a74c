"""`outbox demo`: real relays, really killed, judged by the providers' own ledgers."""
