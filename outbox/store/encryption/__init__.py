"""The SQL for encryption: the ledger's key ids, refusing plain text, and changing the key."""
