"""type = "nats": publishes to a JetStream stream. See docs/guides/nats.md.

A stream drops a message whose Nats-Msg-Id header it has seen within its duplicate window, so the
effect's id is sent in that header.
"""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from outbox.common.durations import describe_duration
from outbox.config.extras import needs_extra
from outbox.model.effects import Effect
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import FOREVER, Contract, Ending, Outcome
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.base import Destination
from relay.destinations.nats.settings import NatsSettings
from relay.destinations.support.templates import Template, Unsendable

with needs_extra("nats"):
    from nats.js.errors import APIError, NoStreamResponseError

    from relay.destinations.nats.connection import Connection, Connector, Unreachable

_DEFAULT_WINDOW = 120.0  # nats-server's; assumed until the stream has been read
_WAIT_AT_START = 2.0
_SUBJECT = re.compile(r"(?!\$|_INBOX\.)[^\s.*>]+(\.[^\s.*>]+)*")
_TOKEN = re.compile(r"[^\s.*>]+")
_LONGEST_SUBJECT = 1000  # bytes; a server hangs up on a protocol line of over 4,096
_HEADER_FRAME = len("NATS/1.0\r\n\r\n")
_NOT_STORED = (10060, 10077)  # the subject is another stream's; the stream is full


class NatsDestination(Destination):
    Settings = NatsSettings
    settings: NatsSettings

    def __init__(self, settings: NatsSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._subject = Template(settings.subject, "subject")
        if not _SUBJECT.fullmatch(self._subject.example):
            raise ValueError('subject must be words joined by dots, as in "orders.paid"')
        self._connector = Connector(settings, folder)

    @property
    def target(self) -> str:
        return f"nats {self.settings.hosts} {self.settings.stream}"

    @property
    def terms(self) -> Contract:
        """The provider's contract. Its `dedupes_for` comes from the stream's duplicate window.

        The window is the one last read from the server. The `dedupes_for` setting can shorten it,
        or replace it with "forever".
        """
        stream, declared = self._connector.stream, self.settings.dedupes_for
        window = stream.window if stream else declared or _DEFAULT_WINDOW
        if declared is not None:
            window = FOREVER if declared == FOREVER else min(window, declared)
        fence = stream.dedupe_server_id if stream else ""
        return replace(super().terms, dedupes_for=float(window) or None, fence=fence)

    @property
    def doubt_is_cheap(self) -> bool:
        return bool(self.terms.dedupes_for)

    async def fetch_contract(self) -> None:
        with suppress(Unreachable, TimeoutError):  # the first attempt will report it
            await asyncio.wait_for(self._connector.connection(), _WAIT_AT_START)

    async def send(self, attempt: Attempt) -> Outcome:
        effect = attempt.effect
        try:
            subject, headers = self._subject_of(effect), self._headers_of(effect)
            if (connection := self._connector.ready) is None:
                connection = await self._connector.connection()
                if not attempt.may_start():
                    return GIVEN_BACK
                attempt.restart_timeout()
            _check_size(effect.body, headers, connection.client.max_payload)
        except Unsendable as error:
            return not_sent(error, Ending.REJECTED)
        except Unreachable as error:
            return not_sent(error)
        except asyncio.CancelledError:
            return not_sent("NATS was too slow to connect.")
        return self._refuse_if_dedupe_is_unsafe(attempt) or await self._publish(
            connection, subject, effect.body, headers
        )

    async def is_healthy(self) -> bool:
        try:
            await self._connector.connection()
        except Unreachable:
            return False
        return True

    async def close(self) -> None:
        await self._connector.close()

    def _refuse_if_dedupe_is_unsafe(self, attempt: Attempt) -> Outcome | None:
        """Return None if the attempt may go ahead, or else the outcome to report without sending.

        An attempt is refused if the stream might not drop a repeat. Either the stream's duplicate
        window is shorter than the claim's contract says, or a restart of the server may have made
        the stream forget the id of an earlier attempt in doubt.
        """
        stream, promised = self._connector.stream, attempt.claim.contract.dedupes_for or 0.0
        assert stream is not None
        if promised == FOREVER:
            return None
        if promised > stream.window:  # the next claim will be made with the real window
            window = describe_duration(stream.window)
            return not_sent(f"the stream's duplicate window turned out to be only {window}.")
        doubts = attempt.effect.status.doubts
        if stream.dedupe_server_id and any(
            doubt.contract.fence != stream.dedupe_server_id for doubt in doubts
        ):
            # Rejecting an effect that is in doubt makes it `unknown`, for an operator to decide.
            return not_sent(
                "NATS may have restarted since the attempt in doubt, and a restart makes it forget "
                "the ids of messages that this stream no longer holds. Ask its consumers.",
                Ending.REJECTED,
            )
        return None

    async def _publish(
        self, connection: Connection, subject: str, body: bytes, headers: dict[str, str]
    ) -> Outcome:
        try:
            ack = await connection.jetstream.publish(subject, body, headers=headers)
        except NoStreamResponseError:
            return not_sent(f"no stream listens to {subject!r}. Check the stream's subjects.")
        except APIError as error:
            detail = f"NATS answered {error.err_code}: {error.description}"
            if error.err_code in _NOT_STORED:
                return Outcome(Ending.NOT_APPLIED, detail, sent=False)
            return Outcome(Ending.REJECTED if error.code == 400 else Ending.UNKNOWN, detail)
        except asyncio.CancelledError:
            # The connection may be dead. A missing permission also shows only as silence.
            self._connector.discard(connection)
            return Outcome(Ending.UNKNOWN, f"NATS gave no answer. {connection.problem}".strip())
        if not ack.seq:  # a repeat of a message that the cluster has not committed yet
            return Outcome(Ending.UNKNOWN, "NATS has the id, but has not stored its message.")
        result = {"sequence": ack.seq, "duplicate": bool(ack.duplicate)}
        return Outcome(Ending.APPLIED, result=result)

    def _subject_of(self, effect: Effect) -> str:
        if not self._subject.names:
            return self.settings.subject
        values = self._subject.values(effect)
        subject = self._subject.format(values)
        is_sound = all(_TOKEN.fullmatch(values[name]) for name in self._subject.names)
        is_sound = is_sound and subject.isprintable() and len(subject.encode()) <= _LONGEST_SUBJECT
        if not (is_sound and _SUBJECT.fullmatch(subject)):
            raise Unsendable(
                f"its subject would be {subject!r:.80}. Fill each placeholder with one short word, "
                "with no dot, space, * or >."
            )
        return subject

    def _headers_of(self, effect: Effect) -> dict[str, str]:
        headers = effect.headers
        for name in headers:
            if name.lower().startswith("nats-"):  # Nats-Rollup, for one, deletes other messages
                raise Unsendable(f"its header {name} would be an order to the server. Remove it.")
        # Our headers go first, since the server uses the first occurrence of a header's name.
        ours = {"Nats-Msg-Id": effect.id_text, "Nats-Expected-Stream": self.settings.stream}
        return ours | headers if headers else ours


def _check_size(body: bytes, headers: dict[str, str], limit: int) -> None:
    """Raise Unsendable if the body and headers together have more than `limit` bytes.

    nats-py checks only the body, and the server closes the connection on a message that is too
    large.
    """
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    if (size := len(body) + _HEADER_FRAME + len(lines.encode())) > limit:
        raise Unsendable(f"it has {size:,} bytes, and the server's max_payload is {limit:,}.")
