"""The executor of a Kafka destination, which packs attempts into batches and sends them."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

from outbox.common.redaction import describe_error
from outbox.model.outcomes import APPLIED, GIVEN_BACK
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt, OnOutcome, not_sent
from relay.destinations.kafka.batches import Packing, RecordBatch
from relay.destinations.kafka.bookmarking import Bookmarker
from relay.destinations.kafka.producer import BatchResult, Producer
from relay.destinations.kafka.protocol import KafkaProblem
from relay.destinations.kafka.records import RecordFormat
from relay.destinations.kafka.settings import KafkaSettings
from relay.destinations.support.templates import Unsendable
from relay.logs import log


class Publisher:
    """Sends a Kafka destination's attempts in rounds, and reports their outcomes.

    Each round sends at most one record batch to each partition, and waits for all the answers.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        records: RecordFormat,
        producer: Producer,
        bookmarker: Bookmarker | None,
        report: OnOutcome,
    ) -> None:
        self._settings, self._records = settings, records
        self._producer, self._bookmarker, self._report = producer, bookmarker, report
        self._waiting: list[Attempt] = []  # each may have followers
        self._last_claimed_at = 0.0
        self._in_flight: set[RecordBatch] = set()
        self._size_limits: dict[str, int] = {}  # of topics that have refused a batch lately
        self._task: asyncio.Task[None] | None = None

    @property
    def has_unsent(self) -> bool:
        return bool(self._waiting)

    def running(self) -> Iterator[Attempt]:
        return (attempt for batch in list(self._in_flight) for attempt in batch.attempts)

    def add(self, attempts: Iterable[Attempt]) -> None:
        for head in attempts:
            self._waiting.append(head)
            if head.claim.claimed_at > self._last_claimed_at:
                self._last_claimed_at = head.claim.claimed_at
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    def give_back(self) -> None:
        for batch in list(self._in_flight):
            for last in batch.cut_after:
                last.drop_followers(self._report)
        self._stop_waiting(GIVEN_BACK)

    async def close(self) -> None:
        """Stop sending.

        Attempts that are still in flight get no outcome, so they stay claimed until the lease
        lapses.
        """
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._producer.close()

    async def _run(self) -> None:
        while self._waiting:
            try:
                await self._round()
            except KafkaProblem as problem:
                self._stop_waiting(not_sent(problem))
            except Exception as error:  # unreported attempts would stay claimed for ever
                log.exception("Sending to Kafka failed in a way that was not foreseen.")
                self._producer.close()
                for batch in list(self._in_flight):
                    batch.problem = KafkaProblem(describe_error(error))
                    result = BatchResult.UNKNOWN if batch.may_have_landed else BatchResult.REFUSED
                    self._on_result(batch, result)
                self._stop_waiting(not_sent(describe_error(error)))

    async def _round(self) -> None:
        topics = await self._producer.prepare(self._topics_needed())
        claimed_at = None
        while self._bookmarker and claimed_at != self._last_claimed_at:  # more may come meanwhile
            claimed_at = self._last_claimed_at
            await self._bookmarker.cover(topics.values(), claimed_at)
        packing = Packing(self._settings, self._records, topics, self._size_limits)
        fenced_at = self._producer.fenced_at
        # The relay that fenced us may have taken over older claims, whatever our clock says.
        packing.stopped += [(h, GIVEN_BACK) for h in self._waiting if h.claim.asked_at < fenced_at]
        packing.add([head for head in self._waiting if head.claim.asked_at >= fenced_at])
        batches = packing.batches
        self._waiting = packing.later
        self._in_flight.update(batches)
        for head, outcome in packing.stopped:
            head.stop(self._report, outcome)
        if batches:
            limits = dict(self._size_limits)
            await self._producer.send(batches, self._on_result)
            for topic, limit in limits.items():
                if self._size_limits.get(topic) == limit:
                    self._relax_size_limit(topic)

    def _topics_needed(self) -> set[str]:
        if self._records.only_topic:
            return {self._records.only_topic}
        names = set()
        for head in self._waiting:
            with suppress(Unsendable):  # packing reports it
                names.add(self._records.topic(head.effect))
        return names

    def _on_result(self, batch: RecordBatch, result: BatchResult) -> None:
        self._in_flight.remove(batch)
        if result is BatchResult.LANDED:
            self._waiting += [last.follower for last in batch.cut_after if last.follower]
            self._report(batch.attempts, APPLIED)
        elif result is BatchResult.UNKNOWN:
            unknown = Outcome(Ending.UNKNOWN, str(batch.problem))
            for last in batch.cut_after:
                last.drop_followers(self._report)
            self._report(batch.attempts, unknown)
        elif result is BatchResult.UNSENT:
            self._waiting[:0] = batch.heads  # packing gives back those whose time is up
        elif result is BatchResult.UNFIT and len(batch.attempts) > 1:
            # Halve the batches until the record at fault stands alone.
            limit = self._size_limits.get(batch.topic, batch.size)
            self._size_limits[batch.topic] = min(limit, batch.size // 2)
            self._waiting[:0] = batch.heads
        else:
            # A rejection counts as sent, which tells the breaker that the broker is up.
            is_rejected = result is BatchResult.UNFIT
            ending = Ending.REJECTED if is_rejected else Ending.NOT_APPLIED
            for head in batch.heads:
                head.stop(self._report, Outcome(ending, str(batch.problem), sent=is_rejected))

    def _relax_size_limit(self, topic: str) -> None:
        limit = self._size_limits.pop(topic) * 3 // 2 + 1
        if limit < self._settings.batch_bytes:
            self._size_limits[topic] = limit

    def _stop_waiting(self, outcome: Outcome) -> None:
        waiting, self._waiting = self._waiting, []
        for head in waiting:
            head.stop(self._report, outcome)
