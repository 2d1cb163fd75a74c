"""Decides where an HTTP request carries its idempotency key, and in which format."""

from collections.abc import Sequence
from urllib.parse import parse_qs, quote, urlsplit

from msgspec.structs import replace

from outbox.model.effects import Effect
from outbox.model.intents import check_header
from relay.destinations.http.bodies import field_path
from relay.destinations.http.settings import HttpSettings
from relay.destinations.support.key_formats import format_key


class KeyPlacement:
    """Where the idempotency key goes in a request: in a header, the body or the query.

    It is built from the settings `key_header`, `key_field`, `key_param` and `key_format`, and
    raises ValueError if they conflict.
    """

    def __init__(self, settings: HttpSettings) -> None:
        self.format, self._param = settings.key_format, settings.key_param
        self.is_reformatted = self.format not in ("uuid", "quoted")
        self.path: Sequence[str] = ()
        if settings.key_field is not None:
            self.path = field_path(settings.key_field, "key_field")
            if settings.body == "none":
                raise ValueError('key_field needs a body, but body is "none". Use key_header')
        self._header = settings.key_header
        if self._header is None and not self.path and self._param is None:
            self._header = "Idempotency-Key"
        self.header = self._header or ""
        if self.header:
            check_header(self.header, "")
        elif self.format == "quoted":
            raise ValueError('key_format = "quoted" is for a header. Set key_header')
        if self.header.lower() in map(str.lower, settings.headers):
            raise ValueError(f"headers sets {self.header}, which carries the key. Remove it")
        value = '"%s"' if self.format == "quoted" else "%s"
        self.line = f"{self.header.replace('%', '%%')}: {value}".encode()  # a template for `%`

    def added_to(self, url: str) -> str:
        """Return the URL template with the key's query parameter added, if `key_param` is set."""
        if self._param is None:
            return url
        query = urlsplit(url).query
        if not self._param or self._param in parse_qs(query, keep_blank_values=True):
            raise ValueError("key_param is empty or already in url. Name it in key_param only")
        return f"{url.rstrip('?')}{'&' if query else '?'}{quote(self._param, '')}={{id}}"

    def with_formatted_id(self, effect: Effect) -> Effect:
        """Return a copy of the effect whose `id_text` is the key as the provider sees it."""
        return replace(effect, id_text=format_key(effect.id_text, self.format))

    @property
    def target(self) -> str:
        """Return text that describes where and in which form requests carry the idempotency key.

        This text is part of the contract's target, since a provider won't recognise a repeat that
        carries the key elsewhere. The ledger stores the target's digest, so later releases must
        return the same text for the same settings.
        """
        text = f"{self._header} {'.'.join(self.path) or None}"
        extras = {
            "nested": list(self.path) if len(self.path) > 1 else None,
            "param": self._param,
            "format": None if self.format == "uuid" else self.format,
        }
        return text + "".join(f" {name}={value}" for name, value in extras.items() if value)
