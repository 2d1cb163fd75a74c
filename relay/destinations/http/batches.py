"""Sends many effects in one request, and gives each the outcome of its own entry in the reply."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from outbox.model.effects import Effect
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.batch import Batch
from relay.destinations.http import bodies
from relay.destinations.http.keys import KeyPlacement
from relay.destinations.http.settings import HttpSettings, endings_by_status
from relay.destinations.http.transfer import Response
from relay.destinations.support.key_formats import format_key
from relay.destinations.support.record_fields import value_at
from relay.destinations.support.templates import Unsendable, UrlTemplate

_REFUSED = "Its batch was refused as a whole, perhaps after some of it was applied"
_TOO_LARGE = 413
_ABOUT_THE_URL = (404, 405, 410)
_TRACE_HEADERS = ("traceparent", "tracestate")  # each effect has its own, and a request has one


class OutcomeOf(Protocol):
    def __call__(self, reply: Response, has_status: bool = True) -> Outcome: ...


class BatchSender:
    """Builds the one HTTP request for a batch of effects, and reports each effect's outcome.

    The `batch_format` setting says which JSON field of the request holds the list of effects, and
    which field of the reply holds the list of results.
    """

    def __init__(
        self,
        settings: HttpSettings,
        url: UrlTemplate,
        key: KeyPlacement,
        outcome_of: OutcomeOf,
        failure: Callable[[Ending, Response], Outcome],
    ) -> None:
        # A resend groups the effects differently, so one idempotency key for the whole request
        # would prevent no duplicate.
        if not key.path or key.header or {"id", "key"} & set(url.names):
            raise ValueError(
                "With batch, each effect carries its own key. Set key_field, and leave out "
                "key_header, key_param, and {id} and {key} in url"
            )
        if settings.body != "json" or settings.revision:
            raise ValueError(
                "batch sends a list in JSON, with no revision. Leave body and revision out"
            )
        self._format = format = settings.batch_format
        self._url, self._key, self._outcome_of, self._failure = url, key, outcome_of, failure
        self._endings = endings_by_status(settings)
        self._may_split = self._endings[_TOO_LARGE] is not Ending.UNKNOWN
        self._items = bodies.field_path(format.items, "batch_format.items") if format.items else ()
        self._id_field = format.id_field or ".".join(key.path)

    def request(self, batch: Batch) -> tuple[str, Mapping[str, str], bytes] | None:
        """Return the URL, headers and body of a batch's request, or None if nothing can be sent.

        Effects that can never be sent are rejected. Effects that can't share this request, because
        it is full or their URL or headers differ, are postponed.
        """
        items: list[bytes] = []
        later: list[Attempt] = []
        first, room = None, self._format.max_bytes
        for attempt in batch.attempts:
            effect = (
                self._key.with_formatted_id(attempt.effect)
                if self._key.is_reformatted
                else attempt.effect
            )
            try:
                item = bodies.with_field(effect.body, self._key.path, effect.id_text, "key_field")
                group = self._grouping_key(effect)
            except Unsendable as error:
                batch.report(not_sent(error, Ending.REJECTED), [attempt])
                continue
            if first is None or (group == first and len(item) < room):
                first, room = group, room - len(item) - 1
                items.append(item)
            else:
                later.append(attempt)
        batch.postpone(later)
        if first is None:
            return None
        body = b"[%b]" % b",".join(items)
        if self._items:
            body = bodies.with_field(b"{}", self._items, msgspec.Raw(body), "batch_format.items")
        return first[0], first[1], body

    def report(self, batch: Batch, reply: Response) -> None:
        attempts = batch.unreported
        if not reply.status:
            batch.report(self._outcome_of(reply))
        elif reply.status == _TOO_LARGE and len(attempts) > 1 and self._may_split:
            batch.split()
        elif self._format.all_or_nothing:
            self._report_all_or_nothing(batch, reply)
        elif entries := self._entries(reply, attempts):
            batch.report_each([self._outcome_of_entry(reply, entry) for entry in entries])
        else:
            batch.report(self._outcome_without_entries(reply, len(attempts)))

    def _grouping_key(self, effect: Effect) -> tuple[str, dict[str, str], str | None]:
        """Return a value that is equal for the effects that may share a request."""
        headers = effect.headers
        if headers:
            headers = {name: v for name, v in headers.items() if name not in _TRACE_HEADERS}
        # An effect whose batch was refused is resent alone. Otherwise one bad effect would spoil
        # every batch that it is in.
        alone = effect.id_text if effect.status.error.startswith(_REFUSED) else None
        return self._url.fill(effect), headers, alone

    def _report_all_or_nothing(self, batch: Batch, reply: Response) -> None:
        """Report a batch's outcomes for a provider that applies a whole request or none of it."""
        attempts, outcome = batch.unreported, self._outcome_of(reply)
        if outcome.ending is Ending.APPLIED:
            # An effect keeps its own entry at most, since the rest is about other effects.
            for attempt, entry in zip(attempts, self._entries(reply, attempts), strict=False):
                result = {
                    "status": reply.status,
                    "body": entry if isinstance(entry, dict) else None,
                }
                batch.report(Outcome(Ending.APPLIED, "", result), [attempt])
            batch.report(Outcome(Ending.APPLIED, "", {"status": reply.status, "body": None}))
        elif _one_effect_may_be_to_blame(outcome, reply, len(attempts)):
            batch.split()
        else:
            batch.report(outcome)

    def _entries(self, reply: Response, attempts: Sequence[Attempt]) -> list[dict[str, Any] | str]:
        """Find each attempt's entry in the reply's list of results, in the order of `attempts`.

        An attempt with no entry gets a string that says why. Return [] if the reply has no such
        list.
        """
        if not reply.is_whole or reply.status // 100 not in (2, 4):
            return []
        body, path = bodies.response_body(reply), self._format.results
        entries = value_at(body, path) if path else body
        if not isinstance(entries, list):
            return []
        keys = [format_key(attempt.effect.id_text, self._key.format) for attempt in attempts]
        names = [str(value_at(entry, self._id_field)) for entry in entries]
        if self._format.in_order:
            ours = set(keys)
            if len(entries) != len(keys):
                problem = f"it has {len(entries)} results for {len(keys)} effects"
            elif any(name != key and name in ours for name, key in zip(names, keys, strict=True)):
                problem = "its results are out of order. Leave batch_format.in_order out"
            else:
                return [entry if isinstance(entry, dict) else {"value": entry} for entry in entries]
            return [problem] * len(keys) if reply.status < 300 else []
        found: dict[str, dict[str, Any] | str] = {}
        for name, entry in zip(names, entries, strict=True):
            found[name] = "it has several results for this effect" if name in found else entry
        if reply.status >= 400 and found.keys().isdisjoint(keys):
            return []  # a list of errors about the request
        missing = f"no result has its key at {self._id_field!r}. Check batch_format.id_field"
        return [found.get(key, missing) for key in keys]

    def _outcome_of_entry(self, reply: Response, entry: dict[str, Any] | str) -> Outcome:
        if isinstance(entry, str):
            return Outcome(Ending.UNKNOWN, f"Its batch got HTTP {reply.status}, but {entry}.")
        status = value_at(entry, self._format.status_field)
        if isinstance(status, str) and len(status) == 3 and status.isdecimal():
            status = int(status)
        has_status = isinstance(status, int) and 200 <= status <= 599
        own = status if has_status else reply.status
        body = msgspec.json.encode(entry)
        return self._outcome_of(replace(reply, status=own, body=body), has_status)

    def _outcome_without_entries(self, reply: Response, count: int) -> Outcome:
        """Return the outcome of all `count` effects, for a reply that has no list of results."""
        outcome = self._failure(self._endings.get(reply.status, Ending.UNKNOWN), reply)
        if outcome.ending is Ending.APPLIED:
            # The body is left out, since it may be about other effects.
            problem = (
                "its answer has no list of results. Set batch_format.results, or all_or_nothing"
            )
            problem = problem if reply.is_whole else "its answer was cut off"
            return Outcome(Ending.UNKNOWN, f"Its batch got HTTP {reply.status}, but {problem}.")
        if _one_effect_may_be_to_blame(outcome, reply, count):
            return Outcome(Ending.UNKNOWN, f"{_REFUSED}: {outcome.detail}")
        return outcome


def _one_effect_may_be_to_blame(outcome: Outcome, reply: Response, count: int) -> bool:
    """Whether one bad effect may have got the whole batch rejected, so that splitting may help."""
    return outcome.ending is Ending.REJECTED and count > 1 and reply.status not in _ABOUT_THE_URL
