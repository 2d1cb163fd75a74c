"""type = "smtp": hands each effect to a mail server. See docs/guides/smtp.md."""

import asyncio
import re
import socket
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from outbox.config.extras import needs_extra
from outbox.config.parsing import Duration
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.base import Destination, DestinationSettings
from relay.destinations.support.templates import Unsendable
from relay.destinations.support.tls import TlsSettings

with needs_extra("smtp"):
    from aiosmtplib import SMTP, SMTPException

    from relay.destinations.smtp.messages import HEADER_NAME, mail_of
    from relay.destinations.smtp.transaction import Transaction, disconnect

_PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_HOST = re.compile(r"[\w.-]+|[0-9A-Fa-f:]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*", re.ASCII)


class SmtpSettings(DestinationSettings, frozen=True, kw_only=True):
    host: str
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    tls: Literal["starttls", "implicit", "none"] = "starttls"
    certificates: TlsSettings = field(default_factory=TlsSettings)
    username: str | None = None
    password: str | None = None
    helo_name: str | None = None
    key_header: str | None = None
    timeout: Duration = Duration(30)
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 8  # servers limit a client's connections

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _HOST.fullmatch(self.host):
            raise ValueError('host must be a bare name, such as "mail.example.com". Set port apart')
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together. Set both, or neither")
        if self.helo_name is not None and not re.fullmatch("[!-~]+", self.helo_name):
            raise ValueError("helo_name must be this machine's name, in ASCII and without spaces")
        if self.key_header is not None and not HEADER_NAME.fullmatch(self.key_header):
            raise ValueError("key_header is not a header's name. Use letters, digits and hyphens")


class SmtpDestination(Destination):
    Settings = SmtpSettings
    settings: SmtpSettings

    def __init__(self, settings: SmtpSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._port = settings.port or _PORTS[settings.tls]
        try:
            self._tls = None if settings.tls == "none" else settings.certificates.context(folder)
        except ValueError as error:
            raise ValueError(re.sub(r"\btls\.", "certificates.", str(error))) from None
        self._idle: list[SMTP] = []

    @property
    def target(self) -> str:
        return f"smtp {self.settings.host}:{self._port}"

    async def send(self, attempt: Attempt) -> Outcome:
        try:
            mail = mail_of(attempt.effect, self.settings.key_header)
        except Unsendable as error:
            return not_sent(error, Ending.REJECTED)
        while True:
            is_reused = bool(self._idle)
            client = self._idle.pop() if is_reused else self._new_client()
            transaction = Transaction(client, mail, attempt)
            outcome = await transaction.run()
            if client.is_connected:
                self._idle.append(client)
            # Servers hang up on idle connections, and after so many mails. Neither is a failure.
            if not (is_reused and transaction.found_closed):
                return outcome

    async def is_healthy(self) -> bool:
        """Return whether the server greets a new connection and accepts the sign-in."""
        client = self._new_client()
        try:
            await client.connect()
            await client.quit()
        except (SMTPException, OSError):
            return False
        finally:
            disconnect(client)
        return True

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        await asyncio.gather(*[client.quit(timeout=0.2) for client in idle], return_exceptions=True)
        for client in idle:
            disconnect(client)

    def _new_client(self) -> SMTP:
        settings = self.settings
        return SMTP(
            hostname=settings.host,
            port=self._port,
            username=settings.username,
            password=settings.password,
            local_hostname=settings.helo_name or socket.gethostname(),
            use_tls=settings.tls == "implicit",
            start_tls=settings.tls == "starttls",
            tls_context=self._tls,
            timeout=None,  # the relay cancels the call
        )
