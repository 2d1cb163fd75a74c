"""The settings of type = "http", and what each status code means."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import pycurl
from msgspec import Meta, field

from outbox.config.parsing import Importable, Table
from outbox.model.states import Ending
from relay.destinations.base import BatchSettings
from relay.destinations.http.bodies import BodyKind
from relay.destinations.http.listing import HttpListingSettings
from relay.destinations.http.lookup import HttpLookupSettings
from relay.destinations.http.oauth2 import OAuth2Settings
from relay.destinations.http.revisions import RevisionSettings
from relay.destinations.http.trust import trust_options
from relay.destinations.support.key_formats import KeyFormat
from relay.destinations.support.tls import TlsSettings

_Statuses = tuple[Annotated[int, Meta(ge=200, le=599)], ...]

# A wrong URL or method, or an account that is shut out, gets these for every effect. So they
# don't show that the destination works.
NO_ROUTE_STATUSES = frozenset(
    {301, 302, 303, 307, 308, 401, 402, 403, 404, 405, 407, 410, 421, 501}
)
_NOT_APPLIED = (401, 403, 407, 425, 429)
_DEFAULT_ENDINGS = {
    **dict.fromkeys(range(200, 300), Ending.APPLIED),
    **dict.fromkeys(range(400, 500), Ending.REJECTED),
    **dict.fromkeys(_NOT_APPLIED, Ending.NOT_APPLIED),
    207: Ending.UNKNOWN,  # each part of the request has its own status, in the body
    408: Ending.UNKNOWN,  # timeout layers answer this while the handler goes on working
    409: Ending.UNKNOWN,  # the same key may be in progress
    499: Ending.UNKNOWN,  # a gateway or a gRPC service gave up on a request that it had begun
}


class BatchFormat(Table, frozen=True, kw_only=True):
    """The `batch_format` settings: the JSON layout of a request and reply for many effects.

    A nested field is written as "a.b".
    """

    items: str | None = None  # the request's list; by default, the whole body
    results: str | None = None  # the reply's list; by default, the whole body
    id_field: str | None = None  # where a result has its effect's key; by default, `key_field`
    in_order: bool = False  # the provider promises to give results in the request's order
    status_field: str = "status"  # where a result has its HTTP status
    all_or_nothing: bool = False  # the reply's own status holds for every effect
    max_bytes: Annotated[int, Meta(ge=1)] = 2**20


class ConnectionSettings(BatchSettings, frozen=True, kw_only=True):
    """The settings that type = "http" shares with the presets, such as "stripe"."""

    headers: dict[str, str] = field(default_factory=dict)
    max_response_bytes: Annotated[int, Meta(ge=0, le=2**19)] = 2**16
    proxy: str | None = None
    tls: TlsSettings = field(default_factory=TlsSettings)
    health_url: str | None = None


class HttpSettings(ConnectionSettings, frozen=True, kw_only=True):
    url: str = ""  # either this or `endpoint` is set
    endpoint: Importable | None = None
    allow_networks: tuple[str, ...] = ()
    method: Literal["POST", "PUT", "PATCH", "DELETE"] = "POST"
    body: BodyKind = "json"
    key_header: str | None = None
    key_field: str | list[str] | None = None
    key_param: str | None = None
    key_format: KeyFormat = "uuid"
    generation_header: str | None = None  # the relay adds it to the effects of cursor runs
    oauth2: OAuth2Settings | None = None
    auth: Importable | None = None
    judge: Importable | None = None
    batch_format: BatchFormat = field(default_factory=BatchFormat)
    revision: RevisionSettings | None = None
    applied: _Statuses = ()
    not_applied: _Statuses = ()
    rejected: _Statuses = ()
    unknown: _Statuses = ()
    lookup: HttpLookupSettings | None = None
    listing: HttpListingSettings | None = None


def endings_by_status(settings: HttpSettings) -> dict[int, Ending]:
    overrides: dict[int, Ending] = {}
    for ending in (Ending.APPLIED, Ending.NOT_APPLIED, Ending.REJECTED, Ending.UNKNOWN):
        for status in getattr(settings, ending):
            if overrides.setdefault(status, ending) is not ending:
                raise ValueError(f"{status} is in both {overrides[status]} and {ending}. Keep one")
    return _DEFAULT_ENDINGS | overrides


def user_function(given: Importable, setting: str, example: str) -> Callable[[Any], Any]:
    """Return the function that a setting names. Raise ValueError unless it takes one argument."""
    function: Callable[[Any], Any] = given.value
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        raise ValueError(f"{setting} must name a function such as {example}") from None
    return function


def connection_options(settings: HttpSettings, folder: Path) -> list[tuple[int, Any]]:
    tls = settings.tls
    if tls != TlsSettings():
        tls.context(folder)  # libcurl would find a bad file only by failing every attempt
    files = tls.files(folder)
    options = trust_options(files.pop("ca", None))
    option_for = {"cert": pycurl.SSLCERT, "key": pycurl.SSLKEY}
    options += [(option_for[name], bytes(file)) for name, file in files.items()]
    if tls.password:
        options.append((pycurl.KEYPASSWD, tls.password.encode()))
    # A proxy from the environment would hide from the guard where a customer's URL leads.
    if (proxy := (settings.proxy or "") if settings.endpoint else settings.proxy) is not None:
        # Unless NOPROXY is set, libcurl lets the variable no_proxy bypass even an explicit proxy.
        options += [(pycurl.PROXY, proxy.encode()), (pycurl.NOPROXY, b"")]
    return options
