"""type = "celery": publishes each effect as a task, with the effect's id as the task's id.

Celery builds and routes the message. Celery's publish retries are switched off, because kombu
publishes again after any connection error, even if the broker has the message and only its answer
was lost.
"""

import asyncio
import threading
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from outbox.common.redaction import describe_error
from outbox.common.threads import NoThread, ThreadPool
from outbox.config.extras import needs_extra
from outbox.config.parsing import Importable
from outbox.model.effects import Effect
from outbox.model.outcomes import APPLIED, GIVEN_BACK
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.base import Destination, DestinationSettings

with needs_extra("celery"):
    from amqp.exceptions import AccessRefused, ChannelError, NotFound, PreconditionFailed
    from celery import Celery
    from kombu import Producer
    from kombu.exceptions import EncodeError
    from redis.exceptions import ResponseError

_NO_ROUTE = 312  # AMQP's code for a message that no queue took
_RESERVED_OPTIONS = {"task_id", "retry", "retry_policy", "producer", "publisher", "connection"}


class CelerySettings(DestinationSettings, frozen=True, kw_only=True):
    app: Importable
    concurrency: Annotated[int, Meta(ge=1, le=1000)] = 8


class _Signature(Struct, forbid_unknown_fields=True):
    """The payload of a Celery effect: the task's name, its arguments and its options.

    The fields are those of a Celery signature, so `task.s(...)` can be enqueued as it is.
    """

    task: Annotated[str, Meta(min_length=1)]
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    options: dict[str, Any] = {}
    subtask_type: str | None = None
    immutable: bool = False


class _Publication:
    """The state of one attempt to publish a task, shared by its thread and the event loop.

    The state shows whether the message may have reached the broker, and so whether an error leaves
    the effect in doubt.
    """

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        # The thread takes this lock just before it writes the message. At a timeout the event loop
        # tries to take it first, so that the thread never writes.
        self.right_to_write = threading.Lock()
        self.outcome: Outcome | None = None


class _Publisher(Producer):  # type: ignore[misc]
    """A kombu producer that records in `publication` whether the broker accepted the task."""

    def __init__(self, connection: Any, publication: _Publication) -> None:
        super().__init__(connection, auto_declare=False)
        self._publication = publication

    def publish(self, body: Any, **options: Any) -> None:
        publication = self._publication
        if publication.outcome is APPLIED:  # this is the "task-sent" event
            super().publish(body, **options)
        if publication.outcome is not None:
            return
        for entity in options.pop("declare", None) or ():
            self.maybe_declare(entity)
        publication.attempt.restart_timeout()
        if not (
            publication.attempt.may_start() and publication.right_to_write.acquire(blocking=False)
        ):
            publication.outcome = GIVEN_BACK
            return
        try:
            # Without `mandatory`, RabbitMQ confirms a message that it drops for lack of a queue.
            super().publish(body, **options | {"mandatory": True})
        except Exception as error:
            publication.outcome = _outcome_of_publishing(error, options["exchange"])
            raise
        publication.outcome = APPLIED


def _outcome_of_publishing(error: Exception, exchange: object) -> Outcome:
    detail = describe_error(error)
    if isinstance(error, EncodeError | PreconditionFailed):  # the latter for a message too large
        return Outcome(Ending.REJECTED, detail)
    is_refused = (
        isinstance(error, AccessRefused | NotFound)
        or (isinstance(error, ChannelError) and error.reply_code == _NO_ROUTE)
        # With an exchange, kombu pushes to each of its queues, and an earlier push may have worked.
        or (isinstance(error, ResponseError) and not exchange)
    )
    return Outcome(Ending.NOT_APPLIED if is_refused else Ending.UNKNOWN, detail)


class CeleryDestination(Destination):
    Settings = CelerySettings

    def __init__(self, settings: CelerySettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._app = settings.app.value
        if not isinstance(self._app, Celery):
            raise ValueError('app is not a Celery application. Name one, as in "shop.celery:app"')
        if not self._app.conf.broker_write_url:
            raise ValueError("the Celery application has no broker. Set its `broker_url`")
        self._driver = self._new_connection().transport.driver_type
        if self._driver not in ("amqp", "redis"):
            raise ValueError(
                f"the application's broker is {self._driver}, whose client may publish twice. "
                "Use RabbitMQ or Redis"
            )
        try:  # as a worker does, so that options such as `@app.task(time_limit=...)` are known
            self._app.loader.import_default_modules()
        except ImportError as error:
            raise ValueError(f"the application's tasks can't be imported: {error}") from None
        self._threads = ThreadPool(settings.concurrency)
        self._idle: deque[Any] = deque()

    @property
    def target(self) -> str:
        return f"celery {self._new_connection().as_uri()}"

    async def send(self, attempt: Attempt) -> Outcome:
        try:
            signature = _signature_of(attempt.effect)
        except ValueError as error:
            return not_sent(error, Ending.REJECTED)
        publication = _Publication(attempt)
        try:
            call = self._threads.submit(partial(self._publish, signature, publication))
        except NoThread as error:
            return not_sent(error)
        try:
            await asyncio.shield(call)
        except asyncio.CancelledError:
            if publication.right_to_write.acquire(blocking=False):
                return not_sent("the broker did not answer in time")
            await call  # a timeout does not stop a thread, and its socket times out by itself
        _, failure = call.result()
        if publication.outcome is not None:
            return publication.outcome
        assert failure is not None
        is_bad = isinstance(failure, TypeError | ValueError) and not isinstance(failure, OSError)
        return not_sent(describe_error(failure), Ending.REJECTED if is_bad else Ending.NOT_APPLIED)

    async def is_healthy(self) -> bool:
        _, error = await self._threads.submit(lambda: self._idle.append(self._live_connection()))
        return error is None

    async def close(self) -> None:
        self._threads.close()
        while self._idle:
            _discard(self._idle.pop())

    def _publish(self, signature: _Signature, publication: _Publication) -> None:
        effect, options = publication.attempt.effect, signature.options
        connection = self._live_connection()
        try:
            options["headers"] = effect.headers | (options.get("headers") or {})
            self._app.send_task(
                signature.task,
                signature.args,
                signature.kwargs,
                task_id=effect.id_text,
                producer=_Publisher(connection, publication),
                retry=False,
                **options,
            )
        except BaseException:
            _discard(connection)  # a new connection also declares the queues again
            raise
        self._idle.append(connection)

    def _live_connection(self) -> Any:
        """Return a broker connection that has just answered a ping, reusing an idle one if any.

        Publishing on a dead connection would leave the effect in doubt.
        """
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                with suppress(ConnectionError):
                    return self._connect_and_ping(connection)
        return self._connect_and_ping(self._new_connection())

    def _connect_and_ping(self, connection: Any) -> Any:
        try:
            others = len(connection.alt[1:])  # the URLs to fail over to
            connection.ensure_connection(max_retries=others, interval_start=0, interval_step=0)
            if self._driver == "amqp":
                connection.default_channel.basic_qos(0, 0, False)  # AMQP has no ping
            else:
                with connection.default_channel.conn_or_acquire() as client:
                    client.ping()
        except Exception as error:
            _discard(connection)
            raise ConnectionError(f"no connection to the broker ({error})") from None
        return connection

    def _new_connection(self) -> Any:
        timeout = float(self.settings.timeout)
        amqp = {"confirm_publish": True, "read_timeout": timeout, "write_timeout": timeout}
        redis = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        options = amqp | redis | {"retry_on_timeout": False, "max_retries": 0}
        return self._app.connection_for_write(transport_options=options)


def _discard(connection: Any) -> None:
    """Close a broker connection's socket, without waiting for a broker that may be gone."""
    with suppress(Exception):
        connection.collect()


def _signature_of(effect: Effect) -> _Signature:
    try:
        signature = msgspec.json.decode(effect.body, type=_Signature)
    except msgspec.DecodeError as error:
        raise ValueError(
            f"the payload is not a task ({error}). Use `task.s(...)`, or a dict with task, args "
            "and kwargs."
        ) from None
    if signature.subtask_type:
        raise ValueError(
            f"the payload is a {signature.subtask_type}, but an effect is one task. "
            "Enqueue a task that starts it."
        )
    if own := sorted(_RESERVED_OPTIONS & signature.options.keys()):
        raise ValueError(f"the relay sets the option {own[0]} itself. Remove it.")
    return signature
