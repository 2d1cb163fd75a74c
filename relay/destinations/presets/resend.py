"""type = "resend": sends each effect as one email through Resend's API."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from outbox.config.parsing import Horizon
from relay.destinations.http import HttpDestination
from relay.destinations.http.settings import ConnectionSettings
from relay.destinations.presets.common import bearer, http_settings

_KEY_LIFETIME = 24 * 3600


class ResendSettings(ConnectionSettings, frozen=True, kw_only=True):
    api_key: str
    base_url: str = "https://api.resend.com"
    concurrency: Annotated[int, Meta(ge=1, le=100)] = 2
    dedupes_for: Horizon | None = Horizon(_KEY_LIFETIME)


class Resend(HttpDestination):
    """The preset for Resend's email API.

    Resend answers 409 if an earlier request with the same idempotency key is still running, or had
    another body. Either way an email may have been sent, so the outcome is unknown.
    """

    Settings = ResendSettings

    def __init__(self, settings: ResendSettings, folder: Path) -> None:
        if (settings.dedupes_for or 0) > _KEY_LIFETIME:
            raise ValueError('Resend forgets a key after 24 hours. Keep dedupes_for to "24h"')
        url = f"{settings.base_url.rstrip('/')}/emails"
        headers = settings.headers | bearer(settings.api_key, "api_key")
        super().__init__(http_settings(settings, url=url, headers=headers), folder)
