"""Fake calls and ledger shortcuts for the idempotency tests."""

import time

from idempotency import current_effect
from outbox.operations import Action
from tests.support.waiting import wait_until


class Script:
    """A fake call that returns or raises each of `endings` in order, and records effect ids."""

    def __init__(self, *endings):
        self.endings, self.ids = list(endings), []

    def __call__(self, *args, **kwargs):
        self.ids.append(current_effect().id)
        ending = self.endings.pop(0)
        if isinstance(ending, BaseException):
            raise ending
        return ending

    @property
    def calls(self):
        return len(self.ids)


def resolve(app, destination, key, action=Action.APPLIED, **options):
    return app.operations.act(action, destination, key, reason="checked", force=True, **options)


def lapse_leases(app):
    """Expire every lease, as if its sender had died an hour ago."""
    hour = 3600 * 10**6
    app.sql(f"UPDATE outbox.claims SET lease_until = claimed_at - {hour}")


def outlast(seconds):
    """Return once the clock has moved on, for tests in which a time limit is the subject."""
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


def prune(app):
    app.sql("UPDATE outbox.effects SET key = '', payload = :empty", empty=b"")
    app.sql("UPDATE outbox.standings SET result = NULL")


# The start of a program that calls the provider whose URL is its first argument.
CLIENT = """
        import sys, urllib.error, urllib.request
        from idempotency import Job, current_effect, once
        from outbox import ABSENT, Found, Outbox, OutcomeUnknown

        def post(url):
            headers = {"Idempotency-Key": str(current_effect().id)}
            with urllib.request.urlopen(urllib.request.Request(url, b"{}", headers)) as reply:
                return reply.read().decode()

        def find(url, effect):
            try:
                with urllib.request.urlopen(f"{url}/{effect.id}") as reply:
                    return Found(reply.read().decode())
            except urllib.error.HTTPError:
                return ABSENT
"""
