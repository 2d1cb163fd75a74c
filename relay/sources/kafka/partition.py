"""Consumes one assigned partition into its cursor, and retries records that fail."""

# mypy: disable-error-code="import-untyped"

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError

from outbox.common.clock import clock
from outbox.common.redaction import describe_error, safe_detail
from outbox.errors import DatabaseUnavailable, EncryptionError, OutboxError, StaleRun
from relay.destinations.kafka.protocol import KafkaProblem
from relay.engine.context import RECONNECT
from relay.sources.kafka.errors import OffsetsLost, RecordFailed
from relay.sources.kafka.subscription import Subscription
from relay.sources.transactions import HandlerCall, OpenCursor

log = logging.getLogger("outbox.source")

_NOT_THE_RECORDS_FAULT = StaleRun, DatabaseUnavailable, EncryptionError
_POLL_MS = 1000


@dataclass
class _FailingRecord:
    """How often, and since when, the handler has failed on the record at `offset`.

    Only transactions with that one record count, since in a batch another record may be at fault.
    """

    offset: int
    since: float
    error: Exception
    count: int = 0
    is_spent: bool = False  # the `retry` setting allows no further attempt


class Partition:
    """Passes one partition's records to the handler, and advances the partition's cursor."""

    def __init__(self, subscription: Subscription, consumer: Any, topic_partition: Any) -> None:
        self._subscription, self._consumer = subscription, consumer
        self._topic_partition = topic_partition
        self._settings = subscription.settings
        self._label = f"{topic_partition.topic}/{topic_partition.partition}"
        # After a batch fails, records below this offset are handled singly, to find the bad one.
        self._one_by_one_until = 0
        self._failing: _FailingRecord | None = None
        self._outages_in_a_row = 0

    async def consume(self) -> None:
        """Consume the partition until cancelled.

        After any failure, pause, and start again from the offset that the cursor has stored.
        """
        while True:
            try:
                pause = await self._consume_until_failure()
            except (*_NOT_THE_RECORDS_FAULT, KafkaProblem) as error:
                # If another consumer now owns the partition, Kafka's rebalance cancels this task.
                log.warning(
                    "%s, %s: %s", self._subscription.name, self._label, safe_detail(str(error))
                )
                self._outages_in_a_row += 1
                pause = RECONNECT.delay_after(self._outages_in_a_row + 2)
            await asyncio.sleep(pause)

    async def _consume_until_failure(self) -> float:
        """Consume records until a database transaction fails. Return the seconds to pause."""
        subscription, partition = self._subscription, self._topic_partition.partition
        reader = await subscription.reader()
        start = (await reader.starts([partition]))[partition]
        async with subscription.open_cursor(partition, start) as run:
            position = run.position
            if type(position) is not int or position < 0:
                raise OutboxError(
                    f"The cursor is at {position!r:.80}, which is no offset. "
                    f"{self._rewind_command('OFFSET')}"
                )
            self._consumer.seek(self._topic_partition, position)
            while True:
                records, end = await self._fetch(position)
                if end > position:  # even with no records, since commit markers take offsets
                    if (pause := await self._commit(run, records, end)) is not None:
                        return pause
                    position, self._outages_in_a_row = end, 0

    async def _fetch(self, position: int) -> tuple[list[Any], int]:
        """Return the next records, and the offset that follows them."""
        limit = 1 if position < self._one_by_one_until else self._settings.batch_size
        try:
            found = await self._consumer.getmany(
                self._topic_partition, timeout_ms=_POLL_MS, max_records=limit
            )
        except NoOffsetForPartitionError:  # the consumer fetched before `seek` had set an offset
            raise KafkaProblem("the position was set too late. Setting it again.") from None
        except OffsetOutOfRangeError:
            raise await self._missing_offset_error(position) from None
        if self._topic_partition not in self._consumer.assignment():
            raise KafkaProblem("the partition is being reassigned.")
        end = await self._consumer.position(self._topic_partition)
        if end > position:
            await self._subscription.reader()  # raises if the topic was deleted and recreated
        return found.get(self._topic_partition, []), end

    async def _commit(self, run: OpenCursor, records: Sequence[Any], end: int) -> float | None:
        """Call the handler for each record and move the cursor to `end`, in one transaction.

        Return None if that committed, or else the seconds to pause. A record that has used up its
        retries goes to `on_failure` instead of the handler.
        """
        subscription, failing = self._subscription, self._failing
        calls: list[HandlerCall] = [
            partial(_call, subscription.handler, (record,)) for record in records
        ]
        if not (failing and len(records) == 1 and records[0].offset == failing.offset):
            failing = None
        elif failing.is_spent:
            if subscription.on_failure is None:
                raise self._record_failed_error(records[0], failing.error) from failing.error
            calls = [partial(_call, subscription.on_failure, (records[0], failing.error))]
        try:
            await run.commit(calls, end)
        except _NOT_THE_RECORDS_FAULT:
            raise
        except Exception as error:
            if failing and failing.is_spent:
                raise self._record_failed_error(records[0], error) from error
            return self._note_failure(records, error)
        if failing and failing.is_spent:
            log.error(
                "%s passed %s to on_failure.", subscription.name, self._describe_record(records[0])
            )
        self._failing = None
        return None

    def _note_failure(self, records: Sequence[Any], error: Exception) -> float:
        name, retry, why = self._subscription.name, self._settings.retry, describe_error(error)
        if not records:
            log.warning("%s, %s: %s", name, self._label, safe_detail(why))
            return RECONNECT.max_delay
        self._one_by_one_until = max(self._one_by_one_until, records[-1].offset + 1)
        if len(records) > 1:
            return 0.0
        failing = self._failing
        if failing is None or failing.offset != records[0].offset:
            failing = self._failing = _FailingRecord(records[0].offset, clock(), error)
        failing.count, failing.error = failing.count + 1, error
        failing.is_spent = retry.is_spent(failing.count, clock() - failing.since)
        record = self._describe_record(records[0])
        log.warning("%s: %s failed, attempt %d: %s", name, record, failing.count, safe_detail(why))
        return 0.0 if failing.is_spent else retry.delay_after(failing.count)

    async def _missing_offset_error(self, position: int) -> Exception:
        """Return the error that explains why the broker has no record at `position`."""
        reader, partition = await self._subscription.reader(), self._topic_partition.partition
        first = (await reader.starts([partition]))[partition]
        end = (await reader.ends([partition]))[partition]
        if position < first:
            return OffsetsLost(
                f"Offsets {position} to {first - 1} of {self._label} were removed before they were "
                f"consumed. Raise the topic's retention. To go on without them: "
                f"{self._rewind_command(first)}"
            )
        if position > end:
            return OffsetsLost(
                f"The cursor is at offset {position}, but {self._label} ends at {end}: its log was "
                f"cut back. To go on from its end: {self._rewind_command(end, ahead=False)}"
            )
        return KafkaProblem(f"a broker did not have offset {position} yet.")

    def _record_failed_error(self, record: Any, error: Exception) -> RecordFailed:
        why = safe_detail(describe_error(error))
        return RecordFailed(
            f"{self._describe_record(record)} keeps failing ({why}). "
            "Correct the handler, set the record aside in `on_failure`, or skip it: "
            f"{self._rewind_command(record.offset + 1)}",
            record,
        )

    def _describe_record(self, record: Any) -> str:
        return f"{self._label} offset {record.offset}"

    def _rewind_command(self, offset: object, ahead: bool = True) -> str:
        """Return the command with which an operator moves this cursor to `offset`.

        `ahead` adds `--skip-ahead`, which allows an offset later than the cursor's position.
        """
        return (
            f"`outbox cursor rewind {self._subscription.name} "
            f"--partition {self._topic_partition.partition} "
            f"--to {offset}{' --skip-ahead' * ahead} --expect-generation N --reason TEXT`"
        )


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], tx: Any) -> Any:
    return function(tx, *arguments)
