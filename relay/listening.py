"""Addresses that we serve HTTP on, and the server that does it."""

import socket
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from outbox.common.redaction import brief
from outbox.errors import SettingsError

if TYPE_CHECKING:
    from starlette.types import ASGIApp
    from uvicorn import Server


class Address:
    """Written as "host:port". A port alone is on the loopback interface; port 0 is any free one."""

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port

    @classmethod
    def parse(cls, value: object) -> Self:
        text = str(value).strip()
        try:
            parts = urlsplit(f"//127.0.0.1:{text}" if text.isdigit() else f"//{text}")
            if parts.hostname and parts.port is not None and text.endswith(str(parts.port)):
                return cls(parts.hostname, parts.port)
        except ValueError:
            pass
        raise ValueError(
            f'{brief(value)} is not an address. Write a port, "127.0.0.1:9464", or '
            '"0.0.0.0:9464" for every interface'
        )

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def listen(self) -> tuple[socket.socket, "Address"]:
        """The socket, and this address with the port that it got."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except (OSError, TypeError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (")[0]
            raise SettingsError(
                f"Cannot listen on {self}: {cause}. Choose another address with --listen."
            ) from None
        return listener, Address(self.host, listener.getsockname()[1])


def http_server(app: "ASGIApp") -> "Server":
    """It leaves logging as it is, and logs no request: a URL can hold a token."""
    from uvicorn import Config, Server

    config = Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    return Server(config)
