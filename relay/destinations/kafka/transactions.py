"""Sends record batches in Kafka transactions, and fences the producers of crashed relays."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from outbox.common.clock import clock
from relay.destinations.kafka.batches import RecordBatch
from relay.destinations.kafka.cluster import Address, Cluster, pauses
from relay.destinations.kafka.deadlines import time_limit
from relay.destinations.kafka.producer import BatchResult, OnResult, Producer, by_topic
from relay.destinations.kafka.protocol import (
    BUSY,
    FENCED,
    MOVED,
    AddPartitionsToTxnRequest,
    Code,
    EndTxnRequest,
    FindCoordinatorRequest,
    InitProducerIdRequest,
    KafkaProblem,
    refusal,
)

_TRANSACTION = 1  # as opposed to a group's coordinator


class Coordinator:
    """Talks to the broker that coordinates the Kafka transactions of one transactional id."""

    def __init__(self, cluster: Cluster, transactional_id: str) -> None:
        self._cluster, self.id = cluster, transactional_id
        self._address: Address | None = None

    async def take_over(self) -> tuple[int, int]:
        """Take over the transactional id, and return the producer id and epoch that Kafka assigns.

        Kafka rejects further writes from the previous producer with that transactional id, and ends
        any transaction that the producer left open.
        """
        request = InitProducerIdRequest(self.id, max(1000, int(self._cluster.timeout * 1000)))
        response = await self.ask(request)
        if response.error_code:
            raise self.refusal(response.error_code)
        return response.producer_id, response.producer_epoch

    async def ask(
        self, request: object, codes: Callable[[Any], list[int]] = lambda r: [r.error_code]
    ) -> Any:
        """Send a request to the transaction coordinator, and repeat it while the broker is busy.

        `codes` extracts the error codes from a response. This can loop for ever, so the caller must
        set a deadline.
        """
        delays = pauses(first=0.002)
        while True:
            try:
                response = await self._cluster.ask(await self._find(), request)
            except KafkaProblem as problem:
                self._address = None
                if problem.code not in BUSY:
                    raise
            else:
                if not any(code in BUSY for code in codes(response)):
                    return response
                if any(code in MOVED for code in codes(response)):
                    self._address = None
            await asyncio.sleep(next(delays))

    def refusal(self, code: int) -> KafkaProblem:
        return refusal(code, f"the transactional id {self.id}")

    async def _find(self) -> Address:
        if self._address is None:
            found = await self._cluster.ask_any(FindCoordinatorRequest(self.id, _TRANSACTION))
            if found.error_code:
                raise self.refusal(found.error_code)
            self._address = found.host, found.port
        return self._address


class TransactionalProducer(Producer):
    """A producer that writes the batches of each `send` call in one Kafka transaction.

    A transaction left open is aborted when the next one starts, or times out on the broker.
    """

    def __init__(self, cluster: Cluster, transactional_id: str) -> None:
        super().__init__(cluster)
        self._transactional_id = transactional_id
        self._coordinator = Coordinator(cluster, transactional_id)

    async def send(self, batches: list[RecordBatch], on_result: OnResult) -> None:
        assert self._identity is not None
        identity, deadline = self._identity, clock() + self._cluster.timeout
        results: dict[RecordBatch, BatchResult] = {}
        problem, result = None, BatchResult.REFUSED
        try:
            async with time_limit(deadline - clock()):
                results = await self._add_partitions(batches, identity)
            enlisted = [batch for batch in batches if batch not in results]
            await self._write(enlisted, identity, results.__setitem__, deadline)
            if spoilt := [batch for batch in enlisted if results[batch] is BatchResult.UNKNOWN]:
                problem = spoilt[0].problem or self._too_slow()
            elif enlisted:
                result, problem = await self._commit(identity)
        except KafkaProblem as error:
            problem = error
        except TimeoutError:
            problem = self._too_slow()
        if problem:
            self.close()
        for batch in batches:
            if problem and results.get(batch) in (None, BatchResult.LANDED, BatchResult.UNKNOWN):
                results[batch], batch.problem = result, problem
            was_fenced = batch.problem and batch.problem.code in FENCED
            if was_fenced and results[batch] is BatchResult.REFUSED:
                results[batch] = BatchResult.UNSENT
            on_result(batch, results[batch])

    async def _new_identity(self) -> tuple[int, int]:
        return await self._coordinator.take_over()

    async def _add_partitions(
        self, batches: list[RecordBatch], identity: tuple[int, int]
    ) -> dict[RecordBatch, BatchResult]:
        """Add the batches' partitions to the transaction, and return the refused batches."""
        refused: dict[RecordBatch, BatchResult] = {}
        while rest := {(b.topic, b.partition): b for b in batches if b not in refused}:
            topics = by_topic(rest.values(), lambda batch: batch.partition)
            request = AddPartitionsToTxnRequest(self._transactional_id, *identity, topics)
            answer = await self._coordinator.ask(request, lambda r: list(_errors(r).values()))
            if not (errors := _errors(answer)):
                break
            for key, code in errors.items():
                batch = rest[key]
                batch.problem, refused[batch] = refusal(code, str(batch)), BatchResult.REFUSED
                self._note_refusal(code)
                self._fresh_until.pop(batch.topic, None)
        return refused

    async def _commit(self, identity: tuple[int, int]) -> tuple[BatchResult, KafkaProblem | None]:
        """Commit the Kafka transaction. Return the one result of all its batches, and any error.

        `identity` is the Kafka producer's id and epoch. A failed commit gives UNKNOWN, or REFUSED
        if the answer to the very first commit request says that another producer has fenced this
        one. The commit gets a whole timeout of its own, since cutting it short would put every
        batch in doubt.
        """
        request = EndTxnRequest(self._transactional_id, *identity, True)
        delays, codes = pauses(), list[int]()

        def noted(answer: Any) -> list[int]:
            codes.append(answer.error_code)
            return codes[-1:]

        with suppress(TimeoutError):
            async with time_limit(self._cluster.timeout):
                while True:
                    try:
                        code = (await self._coordinator.ask(request, noted)).error_code
                    except KafkaProblem:
                        # The request may yet arrive, and must not commit the next transaction.
                        self._identity = None
                        codes.append(-1)
                        await asyncio.sleep(next(delays))
                        continue
                    if not code:
                        return BatchResult.LANDED, None
                    self._note_refusal(code)
                    is_certain = len(codes) == 1 and code in FENCED
                    result = BatchResult.REFUSED if is_certain else BatchResult.UNKNOWN
                    return result, self._coordinator.refusal(code)
        return BatchResult.UNKNOWN, self._too_slow()


def _errors(answer: Any) -> dict[tuple[str, int], int]:
    return {
        (topic, partition): code
        for topic, partitions in answer.errors
        for partition, code in partitions
        if code not in (0, Code.OPERATION_NOT_ATTEMPTED)
    }
