"""type = "standard-webhooks": a POST signed as the Standard Webhooks specification says."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from time import time

from msgspec.structs import replace

from outbox.config.parsing import Duration
from outbox.model.effects import Effect
from relay.destinations.http import HttpDestination
from relay.destinations.http.settings import HttpSettings
from relay.destinations.http.tenant_requests import OwnHeaders

_ID = "webhook-id"
_SHORTEST_KEY = 24


class WebhookSettings(HttpSettings, frozen=True, kw_only=True):
    secret: str | list[str] = ""  # a list while a secret is being rotated
    timeout: Duration = Duration(30)


class StandardWebhooks(HttpDestination):
    """A destination that sends webhooks signed as the Standard Webhooks specification requires.

    `dedupes_for` is unset by default, because the specification does not oblige a receiver to
    discard a webhook that arrives twice.
    """

    Settings = WebhookSettings

    def __init__(self, settings: WebhookSettings, folder: Path) -> None:
        given = [settings.secret] if isinstance(settings.secret, str) else settings.secret
        if settings.endpoint and settings.secret:
            raise ValueError(
                "secret can't be set with endpoint. With one secret, any customer could sign "
                "webhooks to the others. Return each tenant's own in Endpoint(url, secret=...)"
            )
        self._keys = [] if settings.endpoint else _keys(given)
        if settings.key_header is not None:
            raise ValueError(f"The id always goes in the header {_ID}. Leave key_header out")
        super().__init__(replace(settings, key_header=_ID), folder)

    def _own_headers(self, effect: Effect, body: bytes) -> Mapping[str, str]:
        return _signed_headers(self._keys, effect, body)

    def _signed_with(self, secrets: Sequence[str]) -> OwnHeaders:
        return partial(_signed_headers, _keys(secrets))


def _signed_headers(keys: Sequence[bytes], effect: Effect, body: bytes) -> Mapping[str, str]:
    now = str(int(time()))
    signed = f"{effect.id_text}.{now}.".encode() + body
    signatures = [b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys]
    own = {
        "webhook-timestamp": now,
        "webhook-signature": " ".join(f"v1,{s}" for s in signatures),
    }
    return {name: v for name, v in effect.headers.items() if name.lower() not in own} | own


def _keys(secrets: Sequence[str]) -> list[bytes]:
    return [_key(secret) for secret in secrets or [""]]


def _key(secret: str) -> bytes:
    encoded = secret.strip().removeprefix("whsec_")
    try:
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise ValueError(
            f"secret is not whsec_ and the base64 of {_SHORTEST_KEY} or more bytes. Use the "
            "receiver's, or make one: echo whsec_$(openssl rand -base64 32)"
        )
    return key
