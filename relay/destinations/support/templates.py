"""Settings with {name} placeholders, such as URLs and topics, which are filled in per effect."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from outbox.model.effects import Effect
from outbox.model.intents import leaves_segment

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_URL_CHARACTERS = "%/:?#[]@!$&'()*+,;="


class Unsendable(Exception):
    """An effect's payload, params or headers are such that the destination can never send it.

    The effect is rejected without a call to the provider.
    """


class Template:
    """A setting's text with {name} placeholders, which are filled in from each effect.

    {id} and {key} are the effect's id and key. Other names come from the effect's `params`.
    """

    _brace_fix = "Correct it"

    def __init__(self, text: str, setting: str) -> None:
        pieces = _PLACEHOLDER.split(text)
        self._setting, self._literals, self.names = setting, pieces[::2], pieces[1::2]
        self.example = "x".join(self._literals)
        if not text:
            raise ValueError(f"{setting} is empty. Set it, or leave it out")
        if not all(map(str.isidentifier, self.names)) or re.search("[{}]", self.example):
            raise ValueError(f"{setting} has a brace that is no {{name}}. {self._brace_fix}")

    def fill(self, effect: Effect) -> str:
        return self.format(self.values(effect)) if self.names else self._literals[0]

    def values(self, effect: Effect) -> dict[str, str]:
        values = {**effect.params, "id": effect.id_text, "key": effect.key}
        for name in self.names:
            if name not in values:
                raise Unsendable(
                    f"`{self._setting}` needs the param {name!r}, which the effect lacks. "
                    "Pass it in `params`, or correct the setting."
                )
        return values

    def format(self, values: Mapping[str, str]) -> str:
        text = self._literals[0]
        for name, literal in zip(self.names, self._literals[1:], strict=True):
            text += values[name] + literal
        return text


class UrlTemplate(Template):
    """A template for a URL. Values are escaped, so that they can't change the URL's structure."""

    _brace_fix = "Write it as %7B or %7D"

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
        super().__init__(text, setting)
        self._literals = [quote(literal, _URL_CHARACTERS) for literal in self._literals]
        self._in_path = set(_PLACEHOLDER.findall(text.partition("?")[0])) - {"id"}  # always safe

    def values(self, effect: Effect) -> dict[str, str]:
        values = super().values(effect)
        for name in self._in_path:
            if leaves_segment(values[name]):
                raise Unsendable(f"its {name} would leave its URL segment. Use {{id}} in the URL.")
        return values

    def format(self, values: Mapping[str, str]) -> str:
        return super().format({name: quote(values[name], "") for name in self.names})
