"""Enqueues for the mail and task backends, whose callers need not be in a transaction."""

from collections.abc import Sequence
from contextlib import nullcontext

from django.db import connections, transaction

from outbox.model.intents import Intent, OnMismatch, Receipt
from relay.django import conf
from relay.django.boxes import enqueue_many


def enqueue_or_commit(
    destination: str, intents: Sequence[Intent], on_mismatch: OnMismatch = "raise"
) -> list[Receipt]:
    """Enqueue in the open atomic block. Outside one, commit at once, as `Model.save()` does."""
    alias = conf.alias()
    with nullcontext() if connections[alias].in_atomic_block else transaction.atomic(alias):
        return enqueue_many(destination, intents, on_mismatch=on_mismatch)
