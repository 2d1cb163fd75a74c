from idempotency import current_effect
from outbox.store.admin.actions import Action


class Script:
    """A call that ends as told, in turn, and keeps the ids that it was made with."""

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
    """As if the holders had died an hour ago."""
    hour = 3600 * 10**6
    app.sql(f"UPDATE outbox.claims SET lease_until = claimed_at - {hour}")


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
