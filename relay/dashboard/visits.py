"""What a page's function is given, and what it returns."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import urlencode

from outbox.config.settings import Settings
from outbox.errors import ActionRefused, SettingsError
from outbox.model.actors import who
from outbox.operations import Operations
from relay.destinations import build_destinations, buildable_names
from relay.destinations.base import Destination

MAX_NAME_CHARS = 100


class DashboardContext:
    """What all visits share."""

    def __init__(self, settings: Settings, read_only: bool) -> None:
        self.settings, self.read_only = settings, read_only
        self.operations = Operations(settings)
        self.ledger = self.operations.ledger
        self._has_lookup: dict[str, bool] = {}
        # Not the loop's own, which the application and a reconciliation that we wait for need.
        self.threads = ThreadPoolExecutor(12, "outbox-dashboard")

    @cached_property
    def destinations(self) -> dict[str, Destination]:
        """Built on first use, as it imports modules that may themselves mount the dashboard."""
        built: dict[str, Destination] = {}
        for name in buildable_names(self.settings):
            # Without the provider's secrets at hand, the contract stored with the attempt decides.
            with suppress(SettingsError):
                built |= build_destinations(self.settings, [name])
        return built

    def has_lookup(self, name: str) -> bool:
        """Builds only this destination, and never fails the overview over a mistake in settings."""
        if name not in self._has_lookup:
            found = False
            with suppress(SettingsError):
                found = build_destinations(self.settings, [name])[name].lookup is not None
            self._has_lookup[name] = found
        return self._has_lookup[name]

    @property
    def repairs(self) -> Operations:
        return Operations(self.ledger, {name: d.terms for name, d in self.destinations.items()})


@dataclass
class PageRequest:
    site: DashboardContext
    root: str
    query: Mapping[str, str]  # the path's parameters too
    csrf: str
    loop: asyncio.AbstractEventLoop
    form: Mapping[str, str] = field(default_factory=dict)
    user: str | None = None
    remembered_name: str = ""
    progress: str = "Working"  # shown while a slow page is awaited

    def url(self, path: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return f"{self.root}{path}?{urlencode(given)}" if given else self.root + path

    @property
    def name(self) -> str:
        """The token names nobody, so its holder types a name once and a cookie remembers it."""
        typed = self.form.get("by", "").strip()[:MAX_NAME_CHARS]
        return self.user or typed or self.remembered_name

    @property
    def actor(self) -> str:
        if not self.name:
            raise ActionRefused("Give your name, for the history. This browser will remember it.")
        return f"{who(self.name)} (dashboard)"

    @property
    def reason(self) -> str:
        return self.form.get("reason", "").strip()


class PageContent(NamedTuple):
    template: str
    title: str
    values: Mapping[str, Any] = {}
    status: int = 200

    def with_values(self, **values: object) -> "PageContent":
        return self._replace(values={**self.values, **values})

    def refused(self, error: object) -> "PageContent":
        """The same page, with why the action was refused. Its form keeps what was typed."""
        return self.with_values(error=str(error))._replace(status=409)


class Redirect(NamedTuple):
    url: str


Page: TypeAlias = Callable[[PageRequest], PageContent | Redirect]


def problem(status: int, title: str, message: object) -> PageContent:
    return PageContent("problem", title, {"message": str(message)}, status)
