"""Guesses whether a provider is up, without spending an effect, when there is no `health_url`."""

from urllib.parse import urlsplit

LONGEST_WAIT = 5.0  # a check that hangs must not delay the next one, which may find the provider up
# 0 is no answer. The rest are what gateways and CDNs say when the server behind them is down.
DOWN_STATUSES = frozenset({0, 502, 503, 504, *range(520, 531)})


def url_to_check(effect_url: str) -> str:
    """The root of the effects' origin, without the URL's credentials.

    If effects go to the root itself, a handler that ignores the method could act on the check.
    A made-up path is asked then: a gateway passes it on to the same server, which answers 404.
    """
    url = urlsplit(effect_url)
    path = "/" if url.path.strip("/") else "/onceward-health-check"
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}"
