"""The settings of type = "kafka", and the connection options that follow from them."""

import asyncio
import re
from collections.abc import Callable
from inspect import isawaitable
from pathlib import Path
from typing import Annotated, Any, Literal

from aiokafka.abc import AbstractTokenProvider  # type: ignore[import-untyped]
from msgspec import Meta, field

from outbox.config.parsing import Duration, Importable, Table
from outbox.config.policies import LookupSettings
from outbox.model.states import FOREVER
from relay.destinations.base import DestinationSettings
from relay.destinations.kafka.protocol import collect_hosts, hide_logins
from relay.destinations.support.tls import TlsSettings

Text = Annotated[str, Meta(min_length=1, max_length=200)]
_LONGEST_TRANSACTION = 15 * 60  # brokers' default transaction.max.timeout.ms
_EXTENSION_NAME, _EXTENSION_VALUE = re.compile(r"(?!auth\Z)[A-Za-z]+"), re.compile(r"[ -~]+")


class SaslSettings(Table, frozen=True, kw_only=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
    username: str | None = None
    password: str | None = None
    token: Importable | None = None
    extensions: dict[str, str] = field(default_factory=dict)
    allow_cleartext: bool = False

    def __post_init__(self) -> None:
        for name, value in self.extensions.items():
            if not (_EXTENSION_NAME.fullmatch(name) and _EXTENSION_VALUE.fullmatch(value)):
                raise ValueError(
                    f"The extension {name!r:.40} can't be sent. Use a name of letters other than "
                    '"auth", and a value of printable ASCII'
                )
        if self.mechanism != "OAUTHBEARER":
            if self.extensions:
                raise ValueError(f"Only OAUTHBEARER sends `extensions`, not {self.mechanism}")
            if not (self.username and self.password):
                raise ValueError(f"{self.mechanism} needs `username` and `password`")
        elif not (self.token and callable(self.token.value)):
            raise ValueError('OAUTHBEARER needs token = "package.module:function"')


class CloudEventsSettings(Table, frozen=True):
    source: str
    type: str
    subject: str | None = None


class ReadBackSettings(LookupSettings, frozen=True, kw_only=True):
    clock_skew: Duration = Duration(60)


class KafkaSettings(DestinationSettings, frozen=True, kw_only=True):
    bootstrap_servers: str | list[str]
    topic: str
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 256
    headers: dict[str, str] = field(default_factory=dict)
    cloudevents: CloudEventsSettings | None = None
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "none"
    batch_bytes: Annotated[int, Meta(ge=1, le=2**24)] = 2**19
    transactional: bool = False
    transactional_id_prefix: Text = "onceward-"
    lookup: ReadBackSettings | None = None
    client_id: Text = "onceward"
    tls: TlsSettings | None = None
    sasl: SaslSettings | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.transactional and self.dedupes_for:
            raise ValueError(
                "`transactional` prevents repeats, and `dedupes_for` resends without looking. "
                "Keep one"
            )
        if self.transactional and self.timeout > _LONGEST_TRANSACTION:
            raise ValueError('With `transactional`, timeout must be "15m" or less')
        if self.lookup and self.dedupes_for == FOREVER:
            raise ValueError('With dedupes_for = "forever" nothing is read back. Remove `lookup`')


def bootstrap_addresses(servers: str | list[str]) -> list[tuple[str, int]]:
    texts = [text.strip() for text in (servers.split(",") if isinstance(servers, str) else servers)]
    wrong = ValueError('Write bootstrap_servers as "host:9092", or as several with commas between')
    if not texts or not all(text and not set(text) & set("/@ ") for text in texts):
        raise wrong
    try:
        addresses = {(host, port) for host, port, _ in collect_hosts(texts)}
    except ValueError:
        raise wrong from None
    if not all(host and 0 < port < 2**16 for host, port in addresses):
        raise wrong
    return sorted(addresses)


def connection_options(
    client_id: str, tls: TlsSettings | None, sasl: SaslSettings | None, folder: Path
) -> dict[str, Any]:
    """Return the TLS and SASL settings as keyword arguments for aiokafka.

    They suit both its low-level connection and its consumer.
    """
    protocol = ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT")
    options: dict[str, Any] = {"client_id": client_id, "security_protocol": protocol}
    if tls:
        options["ssl_context"] = tls.context(folder)
    if sasl:
        hide_logins()
        if not (tls or sasl.mechanism.startswith("SCRAM") or sasl.allow_cleartext):
            raise ValueError(
                f"{sasl.mechanism} would send its secret unencrypted. Add tls = {{}}, "
                "or set sasl.allow_cleartext = true"
            )
        options |= {
            "sasl_mechanism": sasl.mechanism,
            "sasl_plain_username": sasl.username,
            "sasl_plain_password": sasl.password,
            "sasl_oauth_token_provider": sasl.token and _Tokens(sasl.token.value, sasl.extensions),
        }
    return options


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, fetch: Callable[[], Any], extensions: dict[str, str]) -> None:
        self._fetch, self._extensions = fetch, extensions

    def extensions(self) -> dict[str, str]:
        return self._extensions

    async def token(self) -> str:
        token = await asyncio.to_thread(self._fetch)
        return str(await token if isawaitable(token) else token)
