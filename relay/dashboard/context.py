"""What a page function receives (`PageRequest`) and returns (`PageContent` or `Redirect`)."""

import asyncio
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import urlencode

from outbox.config.settings import Settings
from outbox.errors import ActionRefused, SettingsError
from outbox.ledger import Ledger
from outbox.model.actors import who
from outbox.operations import Filter, InvalidFilter, Operations
from relay.destinations import build_destinations, buildable_names
from relay.destinations.base import Destination

MAX_NAME_CHARS = 100


class DashboardContext:
    """The settings, ledger and threads that all requests to one dashboard share."""

    def __init__(self, settings: Settings, ledger: Ledger | None = None) -> None:
        self.settings = settings
        self.operations = Operations(settings, ledger=ledger)
        self.ledger = self.operations.ledger
        self._destinations: dict[str, Destination | None] = {}
        # Pages must not fill the loop's default executor: the application needs it, and so does
        # a reconciliation that a page is waiting for.
        self.threads = ThreadPoolExecutor(12, "outbox-dashboard")

    def destination(self, name: str) -> Destination | None:
        """Return a destination, or None if its settings, secrets or modules are missing here.

        A destination is built on first use. Building imports the application's modules, which may
        be the very ones that are creating this dashboard.
        """
        if name not in self._destinations:
            try:
                self._destinations |= build_destinations(self.settings, [name])
            except SettingsError:
                self._destinations[name] = None
        return self._destinations[name]

    @property
    def repairs(self) -> Operations:
        """The `Operations` object with which pages resolve, retry and cancel effects.

        It is given each destination's contract from the current settings, to check those actions
        against. Destinations that this process can't build are left out.
        """
        built = {name: self.destination(name) for name in buildable_names(self.settings)}
        return Operations(self.ledger, {name: d.terms for name, d in built.items() if d})


@dataclass
class PageRequest:
    """One visit to a page: its query, its form and who sent it."""

    context: DashboardContext
    root: str  # the prefix that the dashboard is mounted under
    query: Mapping[str, str]  # the query string's parameters, and those in the path
    csrf: str
    loop: asyncio.AbstractEventLoop
    form: Mapping[str, str] = field(default_factory=dict)
    user: str | None = None  # None if not signed in; "" for a holder of the token
    remembered_name: str = ""
    read_only: bool = False
    may_approve: bool = True  # in Django's admin, this is a permission of its own
    admin_url: str = ""  # the link back to Django's admin, if the dashboard is inside it
    progress: str = "Working"  # shown while a slow page is awaited

    def url(self, path: str, **query: object) -> str:
        """Return the address of a dashboard page, leaving out query parameters that are empty."""
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return f"{self.root}{path}?{urlencode(given)}" if given else self.root + path

    @property
    def filter_fields(self) -> dict[str, str]:
        """The non-empty query parameters that are fields of a `Filter`, such as `state`."""
        return {f.name: self.query[f.name] for f in fields(Filter) if self.query.get(f.name)}

    def number(self, name: str) -> int | None:
        """Return the query parameter `name` as a whole number, or None if it is not given.

        Such parameters say where a page of a list starts. Raises InvalidFilter for any other text.
        """
        text = self.query.get(name, "")
        if not re.fullmatch("[0-9]{0,19}", text):
            raise InvalidFilter(f"`{name}` is not a number. Start from the first page.")
        return int(text) if text else None

    @property
    def name(self) -> str:
        """The operator's name, or "" if it is not known yet.

        This is the signed-in user if there is one, else the name typed in the form, else the name
        remembered in a cookie.
        """
        typed = self.form.get("by", "").strip()[:MAX_NAME_CHARS]
        return self.user or typed or self.remembered_name

    @property
    def actor(self) -> str:
        """The operator's name followed by "(dashboard)", to record in history as who acted.

        Raises ActionRefused if the name is not known yet.
        """
        if not self.name:
            raise ActionRefused("Give your name, for the history. This browser will remember it.")
        return f"{who(self.name)} (dashboard)"

    @property
    def reason(self) -> str:
        return self.form.get("reason", "").strip()


class PageContent(NamedTuple):
    """What a page function returns: a template's name, and the values to render it with."""

    template: str
    title: str
    values: Mapping[str, Any] = {}
    status: int = 200

    def with_values(self, **values: object) -> "PageContent":
        return self._replace(values={**self.values, **values})

    def refused(self, error: object) -> "PageContent":
        """Return this page with the reason why an action was refused, and status 409."""
        return self.with_values(error=str(error))._replace(status=409)


class Redirect(NamedTuple):
    url: str


Page: TypeAlias = Callable[[PageRequest], PageContent | Redirect]


def filter_as_query(which: Filter) -> dict[str, str]:
    """Return the query parameters that stand for a filter in a link."""
    return {
        name: value.isoformat() if isinstance(value, datetime) else str(value)
        for name, value in vars(which).items()
        if value is not None
    }


def problem(status: int, title: str, message: object) -> PageContent:
    """Return an error page with the HTTP status `status`."""
    return PageContent("problem", title, {"message": str(message)}, status)
