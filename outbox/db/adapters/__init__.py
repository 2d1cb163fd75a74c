"""All that Onceward knows of other libraries' objects, with one module for each library.

`transactions.py` picks the adapter for the transaction that the application passes. A module that
uses something private says so at its top, and tests/outbox/db/adapters fails if that changes.
"""
