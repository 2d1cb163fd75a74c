"""Audits: comparing the ledger with the records that a provider keeps."""
