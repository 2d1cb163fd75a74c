"""type = "slack": posts each effect to one channel, with its id in the metadata for lookups."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Meta, field

from outbox.audit.listings import Record
from outbox.config.parsing import Importable
from outbox.config.policies import LookupSettings
from outbox.model.bookmarks import Bookmarks
from outbox.model.effects import ABSENT, Answer, CantTell, Effect, Found
from outbox.reconciler import ScanningLookup
from relay.destinations.base import Rate
from relay.destinations.http import HttpDestination
from relay.destinations.http.bodies import fields_of, with_field
from relay.destinations.http.judging import Reply
from relay.destinations.http.listing import HttpListingSettings
from relay.destinations.http.settings import ConnectionSettings
from relay.destinations.presets.common import MARKER, ListScan, MarkedList, bearer, http_settings
from relay.destinations.support.record_fields import value_at
from relay.destinations.support.templates import Unsendable

# Slack reports errors in the body of a 200 response. An error that is not listed here makes the
# outcome unknown: after `fatal_error` and `internal_error`, for example, Slack says that a part of
# the call may have succeeded.
_ABOUT_THE_ACCOUNT = """
    ratelimited rate_limited not_authed invalid_auth token_expired token_revoked account_inactive
    missing_scope no_permission not_allowed_token_type channel_not_found not_in_channel is_archived
    restricted_action restricted_action_read_only_channel"""
_ABOUT_THE_MESSAGE = """
    no_text msg_too_long msg_blocks_too_long invalid_blocks invalid_blocks_format invalid_arguments
    too_many_attachments invalid_metadata_format invalid_metadata_schema metadata_too_large
    metadata_must_be_sent_from_app cannot_reply_to_message restricted_action_thread_locked"""
_ENDINGS = dict.fromkeys(_ABOUT_THE_ACCOUNT.split(), "not_applied")
_ENDINGS |= dict.fromkeys(_ABOUT_THE_MESSAGE.split(), "rejected")


class SlackSettings(ConnectionSettings, frozen=True, kw_only=True):
    token: str
    channel: str
    base_url: str = "https://slack.com/api"
    lookup: LookupSettings = field(default_factory=LookupSettings)
    concurrency: Annotated[int, Meta(ge=1, le=100)] = 1
    rate_limit: Rate | None = Rate(1)


class Slack(HttpDestination):
    Settings = SlackSettings

    def __init__(self, settings: SlackSettings, folder: Path) -> None:
        if not re.fullmatch("[CGD][A-Z0-9]+", settings.channel):
            raise ValueError('channel must be an id, as in "C0123ABCD". See the channel\'s details')
        if settings.dedupes_for:
            raise ValueError("Slack drops no repeats. Leave dedupes_for out")
        self._channel, self._base = settings.channel, settings.base_url.rstrip("/")
        http = http_settings(
            settings,
            url=f"{self._base}/chat.postMessage",
            headers=settings.headers | bearer(settings.token, "token"),
            key_field=["metadata", "event_payload", MARKER],
            judge=Importable(_judge),
        )
        super().__init__(http, folder)
        self.listing = self._messages(None).records
        self.lookup = ScanningLookup(
            lambda: _ChannelScan(self._messages), settings.lookup, settings.timeout
        )

    @property
    def target(self) -> str:
        return f"{super().target} {self._channel}"

    def _body(self, effect: Effect) -> tuple[bytes, str]:
        body = with_field(super()._body(effect)[0], ["channel"], self._channel, "the destination")
        if value_at(msgspec.json.decode(body), "metadata.event_type") is None:
            body = with_field(
                body, ["metadata", "event_type"], "onceward_effect", "the destination"
            )
        return body, "application/json; charset=utf-8"

    def _messages(self, thread: str | None) -> MarkedList:
        """Return a thread's messages or, for None, the channel's top-level messages."""
        method = "history?" if thread is None else f"replies?ts={quote(thread, '')}&"
        query = f"channel={self._channel}&include_all_metadata=true&limit=200&oldest={{since_unix}}"
        listing = HttpListingSettings(
            url=f"{self._base}/conversations.{method}{query}",
            items="messages",
            paging="cursor",
            next="response_metadata.next_cursor",
            param="cursor",
        )
        return MarkedList([self._pager(listing)], _record)


class _ChannelScan(ListScan):
    """Looks up effects by reading a Slack channel once, and each thread that they reply to once."""

    def __init__(self, messages: Callable[[str | None], MarkedList]) -> None:
        super().__init__(messages(None))
        self._messages = messages
        self._threads: dict[str, ListScan] = {}

    def want(self, effect: Effect) -> None:
        super().want(effect)
        if thread := _thread_of(effect):
            if thread not in self._threads:
                self._threads[thread] = ListScan(self._messages(thread))
            self._threads[thread].want(effect)

    async def run(self, bookmarks: Bookmarks | None = None) -> None:
        await super().run()
        for scan in self._threads.values():
            await scan.run()

    def answer(self, effect: Effect) -> Answer:
        answer, thread = super().answer(effect), _thread_of(effect)
        if thread and not isinstance(answer, Found):
            answer = self._threads[thread].answer(effect)
            if answer is ABSENT:
                return CantTell("it is not in its thread, but thread_ts may name a reply.")
        return answer


def _thread_of(effect: Effect) -> str | None:
    try:
        thread = msgspec.json.decode(fields_of(effect)["thread_ts"])
    except (Unsendable, KeyError):
        return None
    return str(thread) if thread else None


def _judge(reply: Reply) -> str | None:
    if reply.status != 200 or value_at(reply.body, "ok") is True:
        return None
    return _ENDINGS.get(str(value_at(reply.body, "error")), "unknown")


def _record(message: dict[str, Any]) -> Record:
    return Record(value_at(message, f"metadata.event_payload.{MARKER}"), ref=message["ts"])
