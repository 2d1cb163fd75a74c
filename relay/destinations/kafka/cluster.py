"""Connections to one cluster's brokers. Nothing here sends a request twice."""

import asyncio
import socket
import struct
from base64 import urlsafe_b64encode
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from outbox.common.clock import clock
from outbox.common.durations import describe_duration
from outbox.common.redaction import describe_error
from relay.destinations.kafka.deadlines import time_limit
from relay.destinations.kafka.protocol import (
    TOPIC_IDS_SINCE,
    AIOKafkaConnection,
    Code,
    IncompatibleBrokerVersion,
    KafkaProblem,
    MetadataRequest,
    refusal,
)
from relay.logs import log

Address: TypeAlias = tuple[str, int]

NO_TOPIC_ID = "A" * 22  # the all-zero id, from a cluster that gives no topic ids
_IDLE_MS = 30_000  # then a connection is closed, so that an idle destination holds none
_NEVER_MS = 2**40
_LONG_THROTTLE, _WARN_EVERY = 1.0, 600.0
_DISCARD_ON_CLOSE = struct.pack("ii", 1, 0)
_BEING_CREATED = (Code.UNKNOWN_TOPIC_OR_PARTITION, Code.LEADER_NOT_AVAILABLE)


class Topic(NamedTuple):
    """A Kafka topic's metadata. `problem` is set if the broker could not describe the topic."""

    name: str
    id: str  # as Kafka's own tools print it
    leaders: list[Address | None]  # by partition
    problem: KafkaProblem | None

    @property
    def available(self) -> list[int]:
        """The partitions that have a leader."""
        return [n for n, leader in enumerate(self.leaders) if leader]

    def leader(self, partition: int) -> Address:
        if self.problem:
            raise self.problem.with_traceback(None)
        if partition >= len(self.leaders) or not (address := self.leaders[partition]):
            raise refusal(Code.LEADER_NOT_AVAILABLE, f"{self.name}/{partition}")
        return address


def pauses(first: float = 0.02, longest: float = 0.5) -> Iterator[float]:
    """Yield the delays of an exponential back-off, in seconds."""
    while True:
        yield first
        first = min(2 * first, longest)


class Link:
    """A connection to one Kafka broker. `cut` closes it and discards any bytes not yet sent.

    A broker that enforces a quota stops reading from the connection for `throttle_time_ms` after it
    answers. Call `wait_out_throttle` before writing records: otherwise the request could time out
    while it waits in the broker's socket, and be carried out after a lookup had reported the
    records missing.
    """

    def __init__(self, address: Address, connection: Any, timeout: float) -> None:
        self._address, self._connection, self._timeout = address, connection, timeout
        self._transport: asyncio.WriteTransport | None = None
        self._throttled_until = self._warn_after = 0.0

    @property
    def is_open(self) -> bool:
        return bool(self._connection.connected())

    async def open(self) -> None:
        try:
            async with time_limit(self._timeout):
                _, writer = await self._connection.connect()
            self._transport = writer.transport
            sock = writer.get_extra_info("socket")
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _DISCARD_ON_CLOSE)
        except Exception as error:
            self.cut()
            fix = "Check that it runs, and `bootstrap_servers`, `tls` and `sasl`."
            raise KafkaProblem(f"Cannot connect to {self._describe(error)}. {fix}") from error

    async def ask(self, request: object) -> Any:
        """Send a request to the broker and return its response, or raise KafkaProblem.

        The request is written to the socket before any other task can run.
        """
        try:
            async with time_limit(self._timeout):
                answer = await self._connection.send(request)
        except (NotImplementedError, IncompatibleBrokerVersion) as error:  # before it is written
            host, port = self._address
            raise KafkaProblem(
                f"The broker at {host}:{port} has no version of {type(request).__name__} that "
                "Onceward can use. It needs the protocol of Kafka 1.0 or later.",
                Code.UNSUPPORTED_VERSION,
            ) from error
        except BaseException as error:
            self.cut()
            if not isinstance(error, Exception):
                raise
            raise KafkaProblem(f"No answer from {self._describe(error)}.") from error
        if throttle_ms := getattr(answer, "throttle_time_ms", 0):
            self._note_throttle(throttle_ms / 1000)
        return answer

    async def wait_out_throttle(self) -> None:
        while (left := self._throttled_until - clock()) > 0:
            await asyncio.sleep(left)

    def cut(self) -> None:
        if self._transport:
            with suppress(RuntimeError):  # uvloop's way of saying that it is closed already
                self._transport.abort()
        self._connection.close()

    def _note_throttle(self, seconds: float) -> None:
        now = clock()
        self._throttled_until = max(self._throttled_until, now + seconds)
        if seconds >= _LONG_THROTTLE and now >= self._warn_after:
            self._warn_after = now + _WARN_EVERY
            log.warning(
                "The Kafka broker at %s:%s enforces a quota, and asks for a wait of %.0f s. "
                "Nothing is lost. To go faster, raise this client's quota.",
                *self._address,
                seconds,
            )

    def _describe(self, error: Exception) -> str:
        why = describe_error(error)
        if isinstance(error, TimeoutError):
            why = f"silent for {describe_duration(self._timeout)}"
        return "the broker at {}:{} ({})".format(*self._address, why)


class Cluster:
    """The brokers of one Kafka cluster, with connections to them that are opened on demand."""

    def __init__(
        self, bootstrap: Sequence[Address], options: Mapping[str, Any], timeout: float
    ) -> None:
        self.timeout, self.id = timeout, ""
        self._options = options
        self._bootstrap, self._brokers = bootstrap, list[Address]()
        self._failed: dict[Address, None] = {}  # in the order in which they failed
        self._links: dict[tuple[Address, bool], Link] = {}
        self._connecting: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def link(self, address: Address, *, for_records: bool = False) -> Link:
        """Return an open connection to the broker at `address`, after waiting out any throttling.

        `for_records` selects a second connection, which is only for sending records. When the
        broker throttles that one for exceeding a quota, a transaction's commit is not delayed.
        """
        key = address, for_records
        async with self._connecting[key]:
            if link := self._links.get(key):
                await link.wait_out_throttle()
            if link is None or not link.is_open:
                if link:
                    link.cut()
                connection = AIOKafkaConnection(
                    *address,
                    request_timeout_ms=_NEVER_MS,  # the link keeps the time limit itself
                    max_idle_ms=_IDLE_MS,
                    **self._options,
                )
                link = self._links[key] = Link(address, connection, self.timeout)
                await link.open()
            return link

    async def wait_out_throttles(self) -> None:
        for link in list(self._links.values()):
            await link.wait_out_throttle()

    async def ask(self, address: Address, request: object) -> Any:
        return await (await self.link(address)).ask(request)

    async def ask_any(self, request: object) -> Any:
        """Try a read-only request on each broker until one answers, asking failed brokers last."""
        rank = {address: n for n, address in enumerate(self._failed)}
        linked = [address for address, _ in self._links]
        known = dict.fromkeys([*linked, *self._brokers, *self._bootstrap])
        problems = []
        for address in sorted(known, key=lambda address: rank.get(address, -1)):
            self._failed.pop(address, None)
            self._failed[address] = None  # until it answers, since the caller may give up first
            try:
                response = await self.ask(address, request)
            except KafkaProblem as problem:
                problems.append(problem)
            else:
                self._failed.pop(address, None)
                return response
        raise problems[0]

    async def describe(self, names: Collection[str], *, create: bool = False) -> dict[str, Topic]:
        """Return the topics' ids and leaders. `create` lets the broker create missing topics."""
        response = await self.ask_any(MetadataRequest(list(names), create))
        nodes = {node: (host, port) for node, host, port, _ in response.brokers}
        self.id, self._brokers = response.cluster_id, list(nodes.values())
        rows = response.topics
        if response.API_VERSION < TOPIC_IDS_SINCE:
            rows = [(code, name, (0, 0), *rest, None) for code, name, *rest in rows]
        return {
            name: Topic(
                name,
                urlsafe_b64encode(struct.pack(">qq", *id)).decode().rstrip("="),
                [nodes.get(row[2]) for row in sorted(partitions, key=lambda row: row[1])],
                refusal(code, f"the topic {name}") if code else None,
            )
            for code, name, id, _, partitions, _ in rows
        }

    async def create_missing(
        self, names: Collection[str], wait_for: Collection[str]
    ) -> dict[str, Topic]:
        """Return the metadata of the topics in `names`, asking the broker to create missing ones.

        While a topic in `wait_for` is still being created, the request is repeated a few times.
        """
        for pause in islice(pauses(), 7):
            topics = await self.describe(names, create=True)
            problems = [topics[name].problem for name in wait_for]
            if not any(problem and problem.code in _BEING_CREATED for problem in problems):
                break
            await asyncio.sleep(pause)
        return topics

    def close(self) -> None:
        for link in self._links.values():
            link.cut()
        self._links.clear()
