"""The code that works with other libraries' connections and transactions, by library.

`transactions.py` picks the adapter for the transaction that the application passes. A module that
uses a library's private parts says so at its top, and a test in tests/outbox/db/adapters fails if
those parts change.
"""
