"""An email backend that enqueues to an `smtp` destination, in the open transaction."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction
from django.utils.encoding import punycode

from outbox.errors import SettingsError
from outbox.model.intents import Intent
from relay.django import conf
from relay.django.autocommit import enqueue_or_commit


class EmailBackend(BaseEmailBackend):  # type: ignore[misc]
    def __init__(
        self,
        fail_silently: bool = False,
        *,
        destination: str = "email",
        username: str | None = None,
        password: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.fail_silently, self.destination = fail_silently, destination
        if username or password:
            raise SettingsError(
                "A mail can't have a sign-in of its own, since the relay sends it. "
                f"Set `username` and `password` in the destination {destination!r}."
            )
        if destination not in getattr(settings, "OUTBOX", {}).get("destinations", {}):
            raise SettingsError(
                f'No relay would send this mail. Add {destination!r}: {{"type": "smtp", '
                '"host": ...} to OUTBOX["destinations"].'
            )

    def send_messages(self, email_messages: Iterable[Any]) -> int:
        """Enqueue all the messages or none, and return how many were enqueued."""
        intents = [_intent(message) for message in email_messages if message.recipients()]
        if not intents:
            return 0
        # A repeated key keeps the first mail, since the date and MIME boundaries differ each time.
        if not self.fail_silently:
            return len(enqueue_or_commit(self.destination, intents, "keep"))
        try:
            with transaction.atomic(conf.alias()):  # so that the caller's transaction can go on
                return len(enqueue_or_commit(self.destination, intents, "keep"))
        except Exception:
            return 0


def _intent(message: Any) -> Intent:
    mime = message.message()
    del mime["Bcc"]  # Django 5.2 would send a Bcc that was given in `headers`
    if not any(name.lower() == "message-id" for name in message.extra_headers):
        del mime["Message-ID"]  # the relay writes one with the effect's id, to search logs for
    recipients = [_with_ascii_domain(address) for address in message.recipients()]
    envelope = {"from": _with_ascii_domain(message.from_email), "to": recipients}
    key = getattr(message, "outbox_key", None)
    payload = {"message": mime.as_bytes(), "envelope": envelope}
    subject = getattr(message, "outbox_subject", None)
    return Intent(payload, uuid4().hex if key is None else key, subject=subject)


def _with_ascii_domain(address: object) -> str:
    """Encode the domain as Django's SMTP backend does, so that the server needs no SMTPUTF8."""
    start, at, domain = str(address).rpartition("@")
    if domain.isascii() or not at:
        return str(address)
    return f"{start}@{punycode(domain.removesuffix('>'))}{'>' * domain.endswith('>')}"
