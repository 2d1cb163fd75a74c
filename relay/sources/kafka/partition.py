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
from relay.sources.transactions import OpenCursor, Step

log = logging.getLogger("outbox.source")

_NOT_THE_RECORDS_FAULT = StaleRun, DatabaseUnavailable, EncryptionError
_POLL_MS = 1000


@dataclass
class _Failing:
    """A record whose handler failed when the record was alone in its transaction."""

    offset: int
    since: float
    error: Exception
    count: int = 0
    is_spent: bool = False


class Partition:
    def __init__(self, source: Subscription, consumer: Any, where: Any) -> None:
        self._source, self._consumer, self._where = source, consumer, where
        self._settings = source.settings
        self._label = f"{where.topic}/{where.partition}"
        self._singly_until = 0  # after a batch failed, take records one by one up to here
        self._failing: _Failing | None = None
        self._failures = 0

    async def consume(self) -> None:
        """Consume until cancelled. After a failure, reread the position from the database."""
        while True:
            try:
                pause = await self._run_once()
            except (*_NOT_THE_RECORDS_FAULT, KafkaProblem) as error:
                # If the partition really is another's now, the rebalance ends this task.
                log.warning("%s, %s: %s", self._source.name, self._label, safe_detail(str(error)))
                self._failures += 1
                pause = RECONNECT.delay_after(self._failures + 2)
            await asyncio.sleep(pause)

    async def _run_once(self) -> float:
        """Consume until a transaction fails, and return how many seconds to pause."""
        source, partition = self._source, self._where.partition
        reader = await source.reader()
        start = (await reader.starts([partition]))[partition]
        async with source.open_cursor(partition, start) as run:
            position = run.position
            if type(position) is not int or position < 0:
                raise OutboxError(
                    f"The cursor is at {position!r:.80}, which is no offset. {self._move('OFFSET')}"
                )
            self._consumer.seek(self._where, position)
            while True:
                records, end = await self._fetch(position)
                if end > position:  # even with no records, since commit markers take offsets
                    if (pause := await self._commit(run, records, end)) is not None:
                        return pause
                    position, self._failures = end, 0

    async def _fetch(self, position: int) -> tuple[list[Any], int]:
        """Return the next records, and the offset that follows them."""
        most = 1 if position < self._singly_until else self._settings.batch_size
        try:
            found = await self._consumer.getmany(self._where, timeout_ms=_POLL_MS, max_records=most)
        except NoOffsetForPartitionError:  # from before the seek
            raise KafkaProblem("the position was set too late. Setting it again.") from None
        except OffsetOutOfRangeError:
            raise await self._lost(position) from None
        if self._where not in self._consumer.assignment():
            raise KafkaProblem("the partition is being reassigned.")
        end = await self._consumer.position(self._where)
        if end > position:
            await self._source.reader()  # raises if the topic of that name is a new one
        return found.get(self._where, []), end

    async def _commit(self, run: OpenCursor, records: Sequence[Any], end: int) -> float | None:
        """Handle records in one transaction. Return None, or the seconds to pause if it failed."""
        source, failing = self._source, self._failing
        steps: list[Step] = [partial(_call, source.handler, (record,)) for record in records]
        if not (failing and len(records) == 1 and records[0].offset == failing.offset):
            failing = None
        elif failing.is_spent:
            if source.on_failure is None:
                raise self._failed(records[0], failing.error) from failing.error
            steps = [partial(_call, source.on_failure, (records[0], failing.error))]
        try:
            await run.commit(steps, end)
        except _NOT_THE_RECORDS_FAULT:
            raise
        except Exception as error:
            if failing and failing.is_spent:
                raise self._failed(records[0], error) from error
            return self._note_failure(records, error)
        if failing and failing.is_spent:
            log.error("%s passed %s to on_failure.", source.name, self._name(records[0]))
        self._failing = None
        return None

    def _note_failure(self, records: Sequence[Any], error: Exception) -> float:
        name, retry, why = self._source.name, self._settings.retry, describe_error(error)
        if not records:
            log.warning("%s, %s: %s", name, self._label, safe_detail(why))
            return RECONNECT.max_delay
        self._singly_until = max(self._singly_until, records[-1].offset + 1)
        if len(records) > 1:
            return 0.0
        failing = self._failing
        if failing is None or failing.offset != records[0].offset:
            failing = self._failing = _Failing(records[0].offset, clock(), error)
        failing.count, failing.error = failing.count + 1, error
        failing.is_spent = retry.is_spent(failing.count, clock() - failing.since)
        record = self._name(records[0])
        log.warning("%s: %s failed, attempt %d: %s", name, record, failing.count, safe_detail(why))
        return 0.0 if failing.is_spent else retry.delay_after(failing.count)

    async def _lost(self, position: int) -> Exception:
        """Return the error that explains why the broker has no record at `position`."""
        reader, partition = await self._source.reader(), self._where.partition
        first = (await reader.starts([partition]))[partition]
        end = (await reader.ends([partition]))[partition]
        if position < first:
            return OffsetsLost(
                f"Offsets {position} to {first - 1} of {self._label} were removed before they were "
                f"consumed. Raise the topic's retention. To go on without them: {self._move(first)}"
            )
        if position > end:
            return OffsetsLost(
                f"The cursor is at offset {position}, but {self._label} ends at {end}: its log was "
                f"cut back. To go on from its end: {self._move(end, ahead=False)}"
            )
        return KafkaProblem(f"a broker did not have offset {position} yet.")

    def _failed(self, record: Any, error: Exception) -> RecordFailed:
        return RecordFailed(
            f"{self._name(record)} keeps failing ({safe_detail(describe_error(error))}). Correct "
            f"the handler, set the record aside in `on_failure`, or skip it: "
            f"{self._move(record.offset + 1)}",
            record,
        )

    def _name(self, record: Any) -> str:
        return f"{self._label} offset {record.offset}"

    def _move(self, offset: object, ahead: bool = True) -> str:
        """Return the command with which an operator moves this cursor to `offset`.

        `ahead` adds `--skip-ahead`, which allows an offset later than the cursor's position.
        """
        return (
            f"`outbox cursor rewind {self._source.name} --partition {self._where.partition} "
            f"--to {offset}{' --skip-ahead' * ahead} --expect-generation N --reason TEXT`"
        )


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], tx: Any) -> Any:
    return function(tx, *arguments)
