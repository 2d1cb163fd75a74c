"""Finds the secrets in a destination's settings, so that `masking.py` can hide them."""

import re
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import unquote, unquote_plus

_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|credential|signature|cookie)s?\d*(?![a-z])"
    r"|(?<![a-z])"
    r"(o?auth|authorization|bearer|basic|hmac|jwt|pass|pwd|pat|pin|private|session|sig)(?![a-z])"
)
# For settings' names the test is stricter, since `key`, `key_header` and `session_timeout` hold no
# secret.
_SECRET_SETTING = re.compile(r"(.key|token|secret|password|passphrase|credential)s?\Z")
_URL = re.compile(r"(?:\w+://)?(?:(?P<login>[^/?]*)@)?[^/?]*(?P<path>[^?]*)\??(?P<query>.*)", re.S)
_SHORTEST_TOKEN = 10
_BETWEEN_PARTS = re.compile(r"""[\s/=;,(){}"']""")
_BETWEEN_WORDS = re.compile(r"[-_.:@+ ]")
_WORD_OR_NUMBER = re.compile(r"[a-z]{0,15}([A-Z][a-z]{2,15})*\d?|[A-Z]{1,8}\d?|\d+")


def is_secret_name(name: str) -> bool:
    """Whether the name of a header, query parameter or environment variable suggests a secret."""
    return bool(_SECRET_NAME.search(name.lower()))


def secrets_in(value: object, name: str = "") -> Iterator[str]:
    """Yield the secrets in `value`, which is the setting `name` or a whole table of settings.

    The caller must first replace each ${VARIABLE} by its value.
    """
    match value:
        case Mapping() if name == "headers":
            for header, text in value.items():
                yield from _in_header(header, str(text))
        case Mapping():
            for setting, member in value.items():
                yield from secrets_in(member, str(setting))
        case list() | tuple():
            for member in value:
                yield from secrets_in(member, name)
        case str() if _SECRET_SETTING.search(name.lower()):
            yield value
        case str() if "://" in value or name == "proxy":
            yield from _in_url(value)


def credentials_from_environment(
    value: object, from_environment: Collection[str], name: str = ""
) -> Iterator[str]:
    """Yield the values of environment variables that a setting seems to use as credentials.

    `value` is the setting called `name`, or a whole table of settings, with each ${VARIABLE}
    replaced. `from_environment` has the values of those variables. Such a value is yielded if it
    appears in a header, in a URL's query, or in a setting whose name suggests a login or a secret.
    """
    if name == "headers" or is_secret_name(name) or name.lower().startswith(("user", "login")):
        texts = list(_texts(value))
    elif isinstance(value, Mapping):
        for setting, member in value.items():
            yield from credentials_from_environment(member, from_environment, str(setting))
        return
    else:
        texts = [text.partition("?")[2] for text in _texts(value)]
    yield from (each for each in from_environment if any(each in text for text in texts))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(member)


def _in_header(name: str, value: str) -> Iterator[str]:
    if is_secret_name(name):
        yield value.strip().rpartition(" ")[2]  # without a scheme such as "Bearer"
    yield from _tokens(value)


def _in_url(url: str) -> Iterator[str]:
    """Yield the secrets in a URL, both encoded and decoded, since a provider may echo either."""
    parts = _URL.fullmatch(url)
    assert parts  # every group is optional
    if login := parts["login"]:
        user, _, password = map(unquote, login.partition(":"))
        yield password or user
        yield b64encode(f"{user}:{password}".encode()).decode()
    found = list(_tokens(parts["path"]))
    for pair in parts["query"].split("&"):
        name, _, value = pair.partition("=")
        is_filled_in = "{" in value  # from the effect, as in ?key={id}
        if not is_filled_in and (is_secret_name(name) or any(_tokens(value))):
            found.append(value)
        found += _tokens(pair)
    for secret in found:
        yield from (secret, unquote(secret), unquote_plus(secret))


def _tokens(text: str) -> Iterator[str]:
    """Yield the parts of `text` that look like random tokens and not like words."""
    for part in _BETWEEN_PARTS.split(text):
        words = _BETWEEN_WORDS.split(re.sub("%[0-9A-Fa-f]{2}", " ", part))
        if random_words := [word for word in words if not _WORD_OR_NUMBER.fullmatch(word)]:
            # Yield the random words alone too, since a provider may echo a token without a prefix
            # such as "bot123:".
            yield from (token for token in (part, *random_words) if len(token) >= _SHORTEST_TOKEN)
