"""Keeps one connection to NATS, and reads from the stream how long it drops repeats."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nats.aio.client import Client, RawCredentials
from nats.js.api import RetentionPolicy, StorageType, StreamConfig
from nats.js.errors import NotFoundError

from outbox.common.clock import clock
from outbox.common.redaction import describe_error
from relay.destinations.nats.settings import NatsSettings

_REREAD_AFTER = 5.0  # seconds; an operator may shorten the window
_TIME_TO_CLOSE = 1.0


class Unreachable(Exception):
    """NATS can't be connected to, or the stream's configuration could not be read."""


class Stream(NamedTuple):
    """What a JetStream stream's configuration says about dropping repeated messages."""

    window: float  # the seconds for which the stream remembers a message's id
    # After a restart, a server remembers only the ids of messages that the stream still holds. If
    # the stream may remove messages early, this is the server's id, which changes at each restart.
    # Otherwise a restart loses no ids, and this is empty.
    dedupe_server_id: str


class Connection:
    def __init__(self, timeout: float) -> None:
        self.client = Client()
        self.jetstream = self.client.jetstream(timeout=2 * timeout)  # the relay cancels sooner
        self.problem = ""  # the latest error that the server or the socket reported

    async def note_problem(self, error: Exception) -> None:
        self.problem = describe_error(error)


class Connector:
    """Opens one connection to NATS on first use, which all callers share.

    nats-py's own reconnecting is off: it would keep unsent messages, and send them at any later
    time, perhaps after the stream's duplicate window.
    """

    def __init__(self, settings: NatsSettings, folder: Path) -> None:
        self._settings = settings
        self._tls = settings.tls.context(folder) if settings.tls else None
        self._credentials = folder / name if (name := settings.credentials_file) else None
        if self._credentials:
            _read_credentials(self._credentials)
        self._current: Connection | None = None
        self._fresh_until = 0.0
        self._refreshing: asyncio.Task[Connection | str] | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self.stream: Stream | None = None  # as last read

    @property
    def ready(self) -> Connection | None:
        """The open connection, if it can be used without waiting, or else None.

        After None, await `connection()`, which connects or reads the stream's configuration again.
        """
        current = self._current
        is_ready = current and current.client.is_connected and clock() < self._fresh_until
        return current if is_ready else None

    async def connection(self) -> Connection:
        """Return an open connection, or raise Unreachable.

        The stream's configuration is read again into `self.stream` if it is more than a few seconds
        old.
        """
        if ready := self.ready:
            return ready
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._refresh())
        if isinstance(result := await asyncio.shield(self._refreshing), str):
            raise Unreachable(result)
        return result

    def discard(self, connection: Connection | None) -> None:
        if connection is not None and connection is self._current:
            self._current = None
            self._closing.add(task := asyncio.create_task(_close(connection.client)))
            task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        if self._refreshing:
            self._refreshing.cancel()
        self.discard(self._current)
        await asyncio.gather(*self._closing)

    async def _refresh(self) -> Connection | str:
        """Connect if necessary, and read the stream's configuration again.

        Returns the connection, or an error message if either step failed.
        """
        settings, connection = self._settings, self._current
        if connection is None or not connection.client.is_connected:
            self.discard(connection)
            connection = self._current = Connection(settings.timeout)
        self._fresh_until = 0.0
        try:
            async with asyncio.timeout(settings.timeout):
                if not connection.client.is_connected:
                    await self._connect(connection)
                info = await connection.jetstream.stream_info(settings.stream)
        except NotFoundError:
            return f"NATS has no stream {settings.stream!r}. Create it, or correct `stream`."
        except Exception as error:
            self.discard(connection)
            problem = connection.problem or describe_error(error)
            return f"the stream {settings.stream!r} could not be read from NATS: {problem}"
        # nats-py has no public way to the id that the server sends when it greets.
        self.stream = _stream(info.config, connection.client._server_info["server_id"])
        self._fresh_until = clock() + _REREAD_AFTER
        return connection

    async def _connect(self, connection: Connection) -> None:
        settings = self._settings
        await connection.client.connect(
            settings.urls,
            error_cb=connection.note_problem,
            name="onceward",
            user=settings.username,
            password=settings.password,
            token=settings.token,
            user_credentials=_read_credentials(self._credentials) if self._credentials else None,
            tls=self._tls,
            allow_reconnect=False,
            max_reconnect_attempts=1,  # with 0, it tries the servers for ever
            reconnect_time_wait=0,
        )


def _read_credentials(file: Path) -> RawCredentials:
    """Read a NATS .creds file, and raise ValueError if it lacks the JWT or the seed.

    Given a file with no JWT, nats-py would loop for ever.
    """
    text = file.read_text(errors="replace") if file.is_file() else ""
    if "BEGIN NATS USER JWT" not in text or "BEGIN USER NKEY SEED" not in text:
        raise ValueError(
            f"credentials_file is {file}, which has no JWT and seed. Name a .creds file"
        )
    return RawCredentials(text)


def _stream(config: StreamConfig, server_id: str) -> Stream:
    limits = config.max_msgs, config.max_bytes, config.max_msgs_per_subject
    keeps_messages = (
        config.storage == StorageType.FILE
        and config.retention == RetentionPolicy.LIMITS
        and all((limit or 0) <= 0 for limit in limits)
    )
    return Stream(config.duplicate_window or 0.0, "" if keeps_messages else server_id)


async def _close(client: Client) -> None:
    with suppress(Exception):  # `close` flushes first, which hangs if the server is dead
        await asyncio.wait_for(client.close(), _TIME_TO_CLOSE)
