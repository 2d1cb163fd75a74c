"""URLs with {name} placeholders, filled from an effect."""

import re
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
        if not text.isprintable():
            raise ValueError(f"{setting} holds a control character. Remove it")
        pieces = _PLACEHOLDER.split(text)
        self.names = pieces[1::2]
        if not all(map(str.isidentifier, self.names)) or re.search("[{}]", "".join(pieces[::2])):
            raise ValueError(f"{setting} has a brace that is no {{name}}. Write it as %7B or %7D")
        self._literals = [quote(literal, _URL_CHARACTERS) for literal in pieces[::2]]
        self._in_path = ["?" not in "".join(pieces[: n + 1]) for n in range(0, len(pieces) - 1, 2)]

    def fill(self, effect: Effect) -> str:
        url = self._literals[0]
        if not self.names:
            return url
        values = {**effect.params, "id": effect.id_text, "key": effect.key}
        for name, in_path, literal in zip(
            self.names, self._in_path, self._literals[1:], strict=True
        ):
            if name not in values:
                raise Unsendable(
                    f"the URL needs the param {name!r}, which the effect lacks. "
                    "Pass it in `params`, or correct the URL."
                )
            if in_path and leaves_segment(values[name]):
                raise Unsendable(f"its {name} would leave its URL segment. Use {{id}} in the URL.")
            url += quote(values[name], "") + literal
        return url
