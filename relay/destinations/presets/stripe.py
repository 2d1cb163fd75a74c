"""type = "stripe": sends each effect as a POST to Stripe's v1 API."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from outbox.audit.listings import Record
from outbox.config.parsing import Duration, Horizon
from outbox.config.policies import LookupSettings
from outbox.model.effects import ABSENT, Answer, CantTell, Effect
from outbox.model.states import Ending, Outcome
from outbox.reconciler import Lookup, ScanningLookup
from relay.destinations.attempts import Attempt
from relay.destinations.http import HttpDestination
from relay.destinations.http.bodies import response_body
from relay.destinations.http.listing import HttpListingSettings
from relay.destinations.http.lookup import describe_failure
from relay.destinations.http.settings import ConnectionSettings
from relay.destinations.http.transfer import Response
from relay.destinations.presets.common import (
    MARKER,
    ListScan,
    MarkedList,
    answer_of,
    bearer,
    http_settings,
)
from relay.destinations.presets.stripe_values import parameters_of, without_secrets
from relay.destinations.support.record_fields import value_at
from relay.destinations.support.templates import Unsendable

_KEY_LIFETIME = 24 * 3600
_SEARCHABLE = (
    *("charges", "customers", "invoices", "payment_intents"),
    *("prices", "products", "subscriptions"),
)
_LISTABLE = (
    *_SEARCHABLE,
    *("checkout/sessions", "invoiceitems", "payouts", "refunds", "setup_intents", "transfers"),
)
# A declined payment creates an object too, so finding one with these statuses proves no success.
_DOUBTFUL_STATUSES = (
    *("failed", "canceled", "requires_confirmation"),
    *("incomplete", "incomplete_expired"),
)
_FAILURE_FIELDS = ("last_payment_error", "last_setup_error")
_SHOULD_RETRY = "stripe-should-retry"
_FINAL_ANSWER = "Stripe will not answer this key otherwise"
# By default, Stripe's lists leave out canceled subscriptions and archived prices.
_LIST_FILTERS = {"subscriptions": ["&status=all"], "prices": ["&active=true", "&active=false"]}
_SEARCHES_AT_ONCE = 2  # an account gets 20 a second


class StripeSettings(ConnectionSettings, frozen=True, kw_only=True):
    api_key: str
    path: str
    account: str | None = None
    api_version: str | None = None
    base_url: str = "https://api.stripe.com"
    lookup: Literal["search", "list", "none"] | None = None
    timeout: Duration = Duration(80)
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 8
    dedupes_for: Horizon | None = Horizon(_KEY_LIFETIME)


class Stripe(HttpDestination):
    Settings = StripeSettings
    reply_headers = (_SHOULD_RETRY,)

    def __init__(self, settings: StripeSettings, folder: Path) -> None:
        if not settings.path.startswith("/v1/") or "?" in settings.path:
            raise ValueError('path must be one of the v1 API with no query, as in "/v1/refunds"')
        if (settings.dedupes_for or 0) > _KEY_LIFETIME:
            raise ValueError('Stripe may forget a key after 24 hours. Keep dedupes_for to "24h"')
        url = settings.base_url.rstrip("/") + settings.path.rstrip("/")
        chosen = {"Stripe-Account": settings.account, "Stripe-Version": settings.api_version}
        headers = settings.headers | bearer(settings.api_key, "api_key")
        headers |= {name: value for name, value in chosen.items() if value}
        http = http_settings(settings, url=url, headers=headers, body="form", unknown=(424,))
        super().__init__(http, folder)
        self.is_live = not re.match(r"\s*\w+?_test_", settings.api_key)
        self._account = _account_in(headers)

        # Only a request that creates an object puts the effect's id in its metadata. An update
        # would overwrite the id of the effect that created the object.
        resource = settings.path.removeprefix("/v1/").rstrip("/")
        self._is_marked = resource in _LISTABLE
        usual = "search" if resource in _SEARCHABLE else "list" if self._is_marked else "none"
        how = settings.lookup or usual
        if how not in (usual, "none") and (how, usual) != ("list", "search"):
            raise ValueError(f'{settings.path} can\'t be looked up by "{how}". Leave lookup out')
        # These lookups have no `settle`, so finding no object proves nothing: Stripe may finish a
        # request that ended in a 500 at any later time.
        if how == "search":
            at_once = _SEARCHES_AT_ONCE
            self.lookup = Lookup(self._search, LookupSettings(), settings.timeout, 1, at_once)
        if self._is_marked:
            recent = f"{url}?limit=100&created%5Bgte%5D={{since_unix}}"
            paged = partial(
                HttpListingSettings, items="data", paging="after", param="starting_after"
            )
            filters = _LIST_FILTERS.get(resource, [""])
            marked = MarkedList([self._pager(paged(url=recent + f)) for f in filters], _record)
            self.listing = marked.records
            if how == "list":
                scan = partial(_OwnAccountScan, marked)
                self.lookup = ScanningLookup(scan, LookupSettings(), settings.timeout)

    @property
    def target(self) -> str:
        """A string that identifies where effects go: the endpoint, the account, and live or test.

        Stripe remembers idempotency keys separately for each account and mode.
        """
        return f"{super().target} {self._account} {'live' if self.is_live else 'test'}"

    async def send(self, attempt: Attempt) -> Outcome:
        effect = attempt.effect
        if effect.in_doubt and (effect.error or "").startswith(_FINAL_ANSWER):
            # A resend gets the same answer, until the key expires and it runs a second time.
            return Outcome(Ending.REJECTED, effect.error or "", sent=False)
        outcome = await super().send(attempt)
        return replace(
            outcome, detail=without_secrets(outcome.detail), result=without_secrets(outcome.result)
        )

    def _body(self, effect: Effect) -> tuple[bytes, str]:
        fields = parameters_of(effect)
        if self._is_marked:
            if not isinstance(metadata := fields.get("metadata") or {}, dict):
                raise Unsendable("its metadata is no dict, so its id can't be added. Use a dict.")
            fields.pop(f"metadata[{MARKER}]", None)
            fields["metadata"] = metadata | {MARKER: effect.id_text}
        return super()._body(replace(effect, body=msgspec.json.encode(fields), is_json=True))

    def _failure(self, ending: Ending, reply: Response) -> Outcome:
        outcome = super()._failure(ending, reply)
        body = response_body(reply)
        should_retry = reply.headers.get(_SHOULD_RETRY)
        # The key was used before, with other parameters, and that request may have succeeded.
        was_used = value_at(body, "error.type") == "idempotency_error"
        if (was_used and reply.status == 400) or (reply.status >= 500 and should_retry == "false"):
            return Outcome(Ending.UNKNOWN, f"{_FINAL_ANSWER}: {outcome.detail}")
        if ending is Ending.REJECTED and should_retry == "true":
            # Stripe's should-retry header promises that a resend under the same key is safe, not
            # that nothing happened.
            return replace(outcome, ending=Ending.UNKNOWN)
        if reply.status == 402 or value_at(body, "error.code") == "resource_missing":
            return replace(outcome, no_route=False)  # only one card or object is at fault
        return outcome

    async def _search(self, effects: Sequence[Effect]) -> list[Answer]:
        [effect] = effects
        query = quote(f'metadata["{MARKER}"]:"{effect.id_text}"')
        url, account = self.settings.url, _account_in(effect.headers)
        client, lines = self._clients.reader(url, {"Stripe-Account": account} if account else None)
        reply = await client.request(f"{url}/search?query={query}", lines)
        if reply.status != 200 or not reply.is_whole:
            return [CantTell(describe_failure(reply))]
        items = response_body(reply)["data"]
        ours = [(r, item) for item in items if (r := _record(item)).id == effect.id_text]
        if ours:
            return [without_secrets(answer_of(*max(ours, key=lambda pair: pair[0].conclusive)))]
        return [CantTell("its search gave other objects than this effect's.") if items else ABSENT]


class _OwnAccountScan(ListScan):
    """Looks up effects in a list of the Stripe account's own objects, such as its refunds.

    The list lacks connected accounts' objects, so for an effect sent to one the lookup can't tell.
    """

    def answer(self, effect: Effect) -> Answer:
        if _account_in(effect.headers):
            return CantTell("it went to a connected account, whose objects are not in the list.")
        answer: Answer = without_secrets(super().answer(effect))
        return answer


def _account_in(headers: dict[str, str]) -> str | None:
    return next((v for name, v in headers.items() if name.lower() == "stripe-account"), None)


def _record(item: dict[str, Any]) -> Record:
    failed = item.get("status") in _DOUBTFUL_STATUSES or any(map(item.get, _FAILURE_FIELDS))
    return Record(value_at(item, f"metadata.{MARKER}"), ref=item["id"], conclusive=not failed)
