"""type = "github-issues": opens an issue, with the effect's id hidden in it for lookups."""

import re
from pathlib import Path
from time import time
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from outbox.audit.listings import EFFECT_ID, Record
from outbox.config.parsing import Duration
from outbox.config.policies import LookupSettings
from outbox.model.effects import Effect
from outbox.model.states import Ending, Outcome
from outbox.reconciler import ScanningLookup
from relay.destinations.base import Rate
from relay.destinations.http import HttpDestination
from relay.destinations.http.bodies import JSON, fields_of
from relay.destinations.http.listing import HttpListingSettings
from relay.destinations.http.settings import ConnectionSettings
from relay.destinations.http.transfer import Response
from relay.destinations.presets.common import ListScan, MarkedList, bearer, http_settings
from relay.destinations.support.record_fields import value_at
from relay.destinations.support.templates import Unsendable

_REPOSITORY = re.compile(r"[\w-]+/(?!\.\.?\Z)[\w.-]+", re.ASCII)
# Our marker comes first in the body, so a marker in the payload's text is never mistaken for it.
_MARKER = re.compile(rf"<!-- onceward:({EFFECT_ID.pattern}) -->")
# The repository has moved, is hidden from the token, or has issues switched off.
_MISCONFIGURED = (301, 307, 404, 410)
_TOO_QUICKLY = '"message":"was submitted too quickly"'  # a throttle, as a validation error
_THROTTLED_FOR = 60.0
_MAX_RETRY_AFTER = 3600.0


class GitHubSettings(ConnectionSettings, frozen=True, kw_only=True):
    token: str
    repository: str
    author: str | None = None  # the login that the token acts as
    base_url: str = "https://api.github.com"
    lookup: LookupSettings = field(default_factory=LookupSettings)
    timeout: Duration = Duration(30)
    concurrency: Annotated[int, Meta(ge=1, le=100)] = 1
    rate_limit: Rate | None = Rate(500 / 3600)


class GitHubIssues(HttpDestination):
    Settings = GitHubSettings
    reply_headers = ("x-ratelimit-remaining", "x-ratelimit-reset")

    def __init__(self, settings: GitHubSettings, folder: Path) -> None:
        if not _REPOSITORY.fullmatch(settings.repository):
            raise ValueError('repository must be written as "owner/name"')
        if settings.dedupes_for:
            raise ValueError("GitHub drops no repeats. Leave dedupes_for out")
        url = f"{settings.base_url.rstrip('/')}/repos/{settings.repository}/issues"
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        headers |= settings.headers | bearer(settings.token, "token")
        http = http_settings(
            settings, url=url, headers=headers, key_header="", not_applied=_MISCONFIGURED
        )
        super().__init__(http, folder)
        self._author = settings.author
        # List the newest first. An issue that is opened during the listing then makes an entry
        # repeat on the next page, and makes none go missing.
        query = "state=all&sort=created&direction=desc&per_page=100&since={since}"
        listing = HttpListingSettings(url=f"{url}?{query}", paging="link")
        marked = MarkedList([self._pager(listing)], self._record)
        self.listing = marked.records
        self.lookup = ScanningLookup(lambda: ListScan(marked), settings.lookup, settings.timeout)

    def _body(self, effect: Effect) -> tuple[bytes, str]:
        fields = fields_of(effect)
        text = msgspec.json.decode(fields.get("body", b"null")) or ""
        if not isinstance(text, str):
            raise Unsendable("its body is not text. Enqueue a string as the issue's body.")
        fields["body"] = f"<!-- onceward:{effect.id_text} -->\n\n{text}"
        return msgspec.json.encode(fields), JSON

    def _failure(self, ending: Ending, reply: Response) -> Outcome:
        outcome = super()._failure(ending, reply)
        if reply.status == 422 and _TOO_QUICKLY in outcome.detail:
            wait = reply.retry_after or _THROTTLED_FOR
            return replace(outcome, ending=Ending.NOT_APPLIED, retry_after=wait)
        if reply.status not in (403, 429) or outcome.retry_after:
            return outcome
        remaining, reset = (reply.headers.get(name, "") for name in self.reply_headers)
        if remaining == "0" and reset.isdecimal():
            wait = min(max(float(reset) - time(), 1.0), _MAX_RETRY_AFTER)
            return replace(outcome, retry_after=wait)
        if reply.status == 429 or "rate limit" in outcome.detail.lower():
            return replace(outcome, retry_after=_THROTTLED_FOR)
        return outcome

    def _record(self, issue: dict[str, Any]) -> Record | None:
        if "pull_request" in issue:
            return None
        login = str(value_at(issue, "user.login")).lower()
        marker = _MARKER.search(issue.get("body") or "")
        if not marker:
            return Record()
        # Anyone can copy a marker, so another author's issue makes the answer "can't tell".
        is_ours = self._author is None or login == self._author.lower()
        return Record(marker[1], ref=f"#{issue['number']}", conclusive=is_ours)
