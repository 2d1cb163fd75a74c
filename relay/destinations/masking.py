"""Hides a destination's secrets in its outcomes, lookups and listings, whatever its type."""

import dataclasses
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from outbox.audit.listings import Listing, PartialListing, Records
from outbox.common.redaction import Secrets, describe_error
from outbox.config.parsing import expand
from outbox.config.settings import Settings
from outbox.errors import OutboxError
from outbox.model.bookmarks import Bookmarks
from outbox.model.effects import Answer, CantTell, Effect, Found
from outbox.model.json_values import to_builtin
from outbox.model.states import Outcome
from outbox.reconciler import Lookup, Scan, ScanningLookup
from relay.destinations.attempts import Attempt, OnOutcome
from relay.destinations.base import Destination
from relay.destinations.support.credentials import (
    credentials_from_environment,
    is_secret_name,
    secrets_in,
)
from relay.destinations.support.listings import is_async_listing, iterate_listing
from relay.destinations.support.workers import AttemptExecutor

_encode = msgspec.json.Encoder(enc_hook=to_builtin).encode


class Masking:
    """Hides a destination's secrets in the results and error messages that it produces.

    `table` is the destination's settings. In error messages, the value of every environment
    variable that those settings use is hidden too, whether or not it is a secret.
    """

    def __init__(self, table: Mapping[str, Any], where: str) -> None:
        self._in_results, self._in_messages = Secrets(), Secrets()
        variable_of_value: dict[str, str] = {}
        expanded = expand(table, where, variable_of_value.__setitem__)
        for value, variable in variable_of_value.items():
            self._in_messages.add(value, variable)
            if is_secret_name(variable):
                self._in_results.add(value, variable)
        for secret in (
            *credentials_from_environment(expanded, variable_of_value),
            *secrets_in(expanded),
        ):
            self._in_messages.add(secret)
            self._in_results.add(secret, variable_of_value.get(secret, "***"))

    def apply_to(self, destination: Destination) -> None:
        """Make the destination's outcomes, lookups and listing hide its secrets.

        Its methods are wrapped in place, so that no type of destination has to remember to mask.
        """
        if not self._in_messages:
            return
        own_send, own_executor = destination.send, destination.new_executor

        # `send` is masked for tracing, which reads the outcome first. The executor is masked too,
        # because it also reports what `send` raised and what was sent in batches.
        async def send(attempt: Attempt) -> Outcome:
            return self._with_masked_detail(await own_send(attempt))

        def new_executor(report: OnOutcome, bookmarks: Bookmarks | None = None) -> AttemptExecutor:
            return own_executor(partial(self._report_masked, report), bookmarks)

        destination.send = send  # type: ignore[method-assign]
        destination.new_executor = new_executor  # type: ignore[method-assign]
        if isinstance(destination.lookup, Lookup):
            destination.lookup = self._lookup(destination.lookup)
        elif destination.lookup:
            destination.lookup = self._scanning_lookup(destination.lookup)
        if listing := getattr(destination, "listing", None):
            destination.listing = partial(self._list, listing)  # type: ignore[attr-defined]

    def secrets(self, text: str) -> str:
        return self._in_results.mask(text)

    def message(self, text: str) -> str:
        return self._in_messages.mask(text)

    def answer(self, answer: Any) -> Any:
        if isinstance(answer, Found):
            return Found(self._result(answer.result))
        if isinstance(answer, CantTell):
            return CantTell(self.message(str(answer.reason)))
        return answer

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Hide secrets in the message of any exception raised inside the `with` block.

        Onceward's own exceptions keep their type. Any other exception whose message needs masking
        is replaced by a RuntimeError with the masked message.
        """
        try:
            yield
        except (OutboxError, PartialListing) as error:
            error.args = (self.message(str(error)),)
            raise
        except Exception as error:
            text = describe_error(error)
            if (masked := self.message(text)) == text:
                raise
            raise RuntimeError(masked) from None

    def _list(self, listing: Listing, since: datetime | None) -> Records:
        with self.errors():
            records = listing(since)
        return self._read_async(records) if is_async_listing(records) else self._read(records)

    def _read(self, records: Any) -> Iterator[Any]:
        with self.errors():
            yield from records

    async def _read_async(self, records: Any) -> AsyncIterator[Any]:
        with self.errors():
            async for listed in iterate_listing(records):
                yield listed

    def _report_masked(
        self, report: OnOutcome, attempts: Sequence[Attempt], outcome: Outcome
    ) -> None:
        outcome = self._with_masked_detail(outcome)
        result = outcome.result
        if result is not None and (masked := self._result(result)) is not result:
            outcome = replace(outcome, result=masked)
        report(attempts, outcome)

    def _with_masked_detail(self, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Outcome) and outcome.detail:  # a custom type may return anything
            return replace(outcome, detail=self.message(str(outcome.detail)))
        return outcome

    def _result(self, result: object) -> object:
        return masked_result(result, self._in_results) if self._in_results else result

    def _lookup(self, lookup: Lookup) -> Lookup:
        async def ask(effects: Sequence[Effect]) -> Sequence[object]:
            try:
                answers = list(await lookup.ask(effects))
            except Exception as error:
                answers = [CantTell(describe_error(error))] * len(effects)
            return [self.answer(answer) for answer in answers]

        return dataclasses.replace(lookup, ask=ask)

    def _scanning_lookup(self, lookup: ScanningLookup) -> ScanningLookup:
        def masked(new_scan: Callable[[], Scan]) -> Callable[[], Scan]:
            return lambda: _MaskedScan(new_scan(), self)

        dry = lookup.new_dry_scan and masked(lookup.new_dry_scan)
        return dataclasses.replace(lookup, new_scan=masked(lookup.new_scan), new_dry_scan=dry)


def masked_result(result: object, secrets: Secrets) -> object:
    """Return a copy of a result with the secrets hidden, or the same object if it has none."""
    try:
        text = _encode(result).decode()
    except Exception:  # a result that has no JSON form will not be stored
        return result
    if (masked := secrets.mask(text)) == text:
        return result
    try:
        return msgspec.json.decode(masked)
    except (msgspec.DecodeError, RecursionError):  # as when the secret was a JSON number
        return masked


def mask_of_all(settings: Settings, only: Collection[str]) -> Callable[[str], str]:
    """Return a function that hides destinations' secrets in a line of the relay's log.

    It covers the destinations named in `only`, or all of them if `only` is empty.
    """
    maskings = [
        Masking(table, f"destinations.{name}")
        for name, table in settings.destinations.items()
        if not only or name in only
    ]

    def mask(text: str) -> str:
        for masking in maskings:
            text = masking.secrets(text)
        return text

    return mask


class _MaskedScan:
    def __init__(self, scan: Scan, masking: Masking) -> None:
        self._scan, self._masking = scan, masking

    def want(self, effect: Effect) -> None:
        self._scan.want(effect)

    async def run(self, bookmarks: Bookmarks | None = None) -> None:
        with self._masking.errors():
            await self._scan.run(bookmarks)

    def answer(self, effect: Effect) -> Answer:
        answer: Answer = self._masking.answer(self._scan.answer(effect))
        return answer
