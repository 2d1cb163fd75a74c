"""Parses the "host:port" of --listen, and opens a listening socket there."""

import socket
from typing import Self
from urllib.parse import urlsplit

from outbox.common.redaction import brief
from outbox.errors import SettingsError


class Address:
    """A host and port to listen on. A port alone means loopback, and port 0 any free port."""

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
        """Open a listening socket. Return it with its address, in which port 0 is filled in."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except (OSError, TypeError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (")[0]
            raise SettingsError(
                f"Cannot listen on {self}: {cause}. Choose another address with --listen."
            ) from None
        return listener, Address(self.host, listener.getsockname()[1])
