"""type = "postmark": sends each effect as an email, with its id in the metadata for lookups."""

from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import field

from outbox.config.parsing import Importable
from outbox.config.policies import LookupSettings
from outbox.model.effects import Effect
from relay.destinations.http import HttpDestination
from relay.destinations.http.bodies import JSON, fields_of, with_field
from relay.destinations.http.judging import Reply
from relay.destinations.http.lookup import HttpLookupSettings
from relay.destinations.http.settings import ConnectionSettings
from relay.destinations.presets.common import MARKER, http_settings, required
from relay.destinations.support.record_fields import value_at
from relay.destinations.support.templates import Unsendable

# Error codes of a 422 that the account's owner can mend: a bad token, a sender that is unknown or
# unconfirmed, no permission to send (as when credits run out), and approval still pending.
_ABOUT_THE_ACCOUNT = (10, 400, 401, 405, 412)


class PostmarkSettings(ConnectionSettings, frozen=True, kw_only=True):
    server_token: str
    path: Literal["/email", "/email/withTemplate"] = "/email"
    message_stream: str = "outbound"
    base_url: str = "https://api.postmarkapp.com"
    lookup: LookupSettings = field(default_factory=LookupSettings)


class Postmark(HttpDestination):
    Settings = PostmarkSettings

    def __init__(self, settings: PostmarkSettings, folder: Path) -> None:
        if settings.dedupes_for:
            raise ValueError("Postmark drops no repeats. Leave dedupes_for out")
        self._stream, base = settings.message_stream, settings.base_url.rstrip("/")
        token = required(settings.server_token, "server_token")
        query = f"count=5&offset=0&messagestream={quote(self._stream, '')}&metadata_{MARKER}={{id}}"
        lookup = HttpLookupSettings(
            url=f"{base}/messages/outbound?{query}",
            items="Messages",
            **msgspec.structs.asdict(settings.lookup),
        )
        http = http_settings(
            settings,
            url=base + settings.path,
            headers=settings.headers | {"Accept": JSON, "X-Postmark-Server-Token": token},
            key_field=["Metadata", MARKER],
            judge=Importable(_judge),
            lookup=lookup,
        )
        super().__init__(http, folder)

    @property
    def target(self) -> str:
        return f"{super().target} {self._stream}"

    def _body(self, effect: Effect) -> tuple[bytes, str]:
        body, _ = super()._body(effect)
        own = [v for name, v in fields_of(effect).items() if name.lower() == "messagestream"]
        if not own:
            return with_field(body, ["MessageStream"], self._stream, "message_stream"), JSON
        if any(msgspec.json.decode(stream) != self._stream for stream in own):
            raise Unsendable(
                "its MessageStream is not message_stream, so the lookup would miss it. "
                "Use a destination for each stream."
            )
        return body, JSON


def _judge(reply: Reply) -> str | None:
    if reply.method != "POST":
        return None
    code = value_at(reply.body, "ErrorCode")
    if reply.status == 422 and code in _ABOUT_THE_ACCOUNT:
        return "not_applied"
    return "unknown" if reply.status < 300 and code != 0 else None
