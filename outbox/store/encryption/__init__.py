"""Which keys a ledger is encrypted with, its guard against plain writes, and re-encryption."""
