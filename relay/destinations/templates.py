"""URLs with {name} placeholders, filled from an effect."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from outbox.effects import Effect
from outbox.intents import leaves_segment

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_URL_CHARACTERS = "%/:?#[]@!$&'()*+,;="


class Unsendable(Exception):
    """No request can be made of this effect."""


class UrlTemplate:
    """{id} and {key} are the effect's own; other names come from its `params`."""

    def __init__(self, text: str, setting: str) -> None:
        parts = urlsplit(text)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"{setting} must start with https:// or http:// and name a host")
        if "{" in parts.netloc:
            raise ValueError(
                f"{setting} has a placeholder in its host, so an effect could send the "
                "destination's secrets anywhere. Use a destination per host"
            )
        if not text.isprintable() or text != text.strip():
            raise ValueError(f"{setting} holds a control character or a stray space. Remove it")
        if "#" in text:
            raise ValueError(f"{setting} holds a #, and what follows is never sent. Write %23")
        if not parts.hostname.isascii():
            raise ValueError(f"{setting} has a host that is not ASCII. Write its xn-- form")
        try:
            _ = parts.port
        except ValueError:
            raise ValueError(f"{setting} has a bad port. Use a number up to 65535") from None
        pieces = _PLACEHOLDER.split(text)
        self.names = pieces[1::2]
        if not all(map(str.isidentifier, self.names)) or re.search("[{}]", "".join(pieces[::2])):
            raise ValueError(f"{setting} has a brace that is no {{name}}. Write it as %7B or %7D")
        self._literals = [quote(literal, _URL_CHARACTERS) for literal in pieces[::2]]
        self._in_path = ["?" not in "".join(pieces[: n + 1]) for n in range(0, len(pieces) - 1, 2)]

    def fill(self, effect: Effect) -> str:
        return self.format(self.values(effect)) if self.names else self._literals[0]

    def values(self, effect: Effect) -> dict[str, str]:
        values = {**effect.params, "id": effect.id_text, "key": effect.key}
        for name, in_path in zip(self.names, self._in_path, strict=True):
            if name not in values:
                raise Unsendable(
                    f"the URL needs the param {name!r}, which the effect lacks. "
                    "Pass it in `params`, or correct the URL."
                )
            if in_path and leaves_segment(values[name]):
                raise Unsendable(f"its {name} would leave its URL segment. Use {{id}} in the URL.")
        return values

    def format(self, values: Mapping[str, str]) -> str:
        url = self._literals[0]
        for name, literal in zip(self.names, self._literals[1:], strict=True):
            url += quote(values[name], "") + literal
        return url
