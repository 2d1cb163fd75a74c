"""type = "adyen": sends each effect as a POST to Adyen's Checkout API."""

from pathlib import Path

from outbox.config.parsing import Duration, Horizon, Importable
from outbox.model.effects import Effect
from relay.destinations.http import HttpDestination
from relay.destinations.http.bodies import JSON, fields_of, with_field
from relay.destinations.http.judging import Reply
from relay.destinations.http.settings import ConnectionSettings
from relay.destinations.presets.common import http_settings, required
from relay.destinations.support.record_fields import value_at

_KEY_LIFETIME = 7 * 86400
_IN_PROGRESS = "704"  # comes with 409 or 422, while the first request with this key is running
_NOT_PAID = ("Refused", "Cancelled", "Error")


class AdyenSettings(ConnectionSettings, frozen=True, kw_only=True):
    api_key: str
    url: str  # the whole URL, since each live account has its own host
    timeout: Duration = Duration(30)
    dedupes_for: Horizon | None = Horizon(_KEY_LIFETIME)


class Adyen(HttpDestination):
    Settings = AdyenSettings

    def __init__(self, settings: AdyenSettings, folder: Path) -> None:
        if (settings.dedupes_for or 0) > _KEY_LIFETIME:
            raise ValueError('Adyen may forget a key after 7 days. Keep dedupes_for to "7d"')
        headers = settings.headers | {"X-API-Key": required(settings.api_key, "api_key")}
        self.is_live = "-live" in settings.url
        judge = Importable(_judge)
        super().__init__(
            http_settings(settings, url=settings.url, headers=headers, judge=judge), folder
        )

    def _body(self, effect: Effect) -> tuple[bytes, str]:
        # If the payload has no `reference`, use the effect's id. Adyen's webhooks return it as
        # `merchantReference`, so the application can tell which effect they are about.
        if "reference" in fields_of(effect):
            return effect.body, JSON
        return with_field(effect.body, ["reference"], effect.id_text, "the destination"), JSON


def _judge(reply: Reply) -> str | None:
    if reply.status < 300:
        if not isinstance(reply.body, dict):
            return "unknown"
        return "rejected" if reply.body.get("resultCode") in _NOT_PAID else None
    if str(value_at(reply.body, "errorCode")) == _IN_PROGRESS:
        return "unknown"
    # Adyen's `transient-error` header promises that a resend under the same key is safe, not that
    # nothing happened.
    is_transient = reply.headers.get("transient-error") == "true"
    return "unknown" if is_transient and reply.status != 429 else None
