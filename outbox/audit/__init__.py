"""Comparing the ledger with a provider's own records."""
