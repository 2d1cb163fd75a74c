"""Parses database URLs, rewrites them for our own drivers, and hides their secrets in messages."""

import re
from pathlib import Path
from urllib.parse import urlencode

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from outbox.db.dialect import Dialect, dialects
from outbox.errors import SettingsError

DEFAULT_SCHEMA = "outbox"
_EXAMPLES = " or ".join(f'"{dialect.example_url}"' for dialect in dialects().values())
_ADDRESS = ("service", "host", "hostaddr", "port")
_DRIVER = re.compile(r"\A(\w+)\+\w+")


def dialect_of(url: URL) -> Dialect:
    backend = url.get_backend_name()
    for dialect in dialects().values():
        if backend in (dialect.name, *dialect.aliases):
            return dialect
    known = " and ".join(dialect.title for dialect in dialects().values())
    raise SettingsError(f"Onceward runs on {known}, not {backend}: {_EXAMPLES}.")


def own_url(given: str | URL) -> URL:
    """Parse and check a database URL, and rewrite it to name the driver that we connect with."""
    url = _parse(given.strip()) if isinstance(given, str) else given
    if "@" in (url.host or "") or (url.password and "@" in (url.database or "")):
        raise SettingsError("The database URL has an @ in its password. Write that as %40.")
    return dialect_of(url).own_url(url)


def database_file(url: URL) -> Path | None:
    """Return the absolute path of the database's file, or None if the database is a server."""
    path = dialect_of(url).path(url)
    return path and path.resolve()


def absolute_url(given: object, folder: Path) -> str:
    """Check a database URL. A relative path of a database file is resolved against `folder`."""
    if not isinstance(given, str):
        raise SettingsError(f"database is not a URL. Write it as {_EXAMPLES}.")
    url = own_url(given)
    path = dialect_of(url).path(_parse(given.strip()))
    return given if path is None else url.set(database=str(folder / path)).render_as_string()


def shown_url(url: URL) -> str:
    """Return the URL for messages: without the password or options, which can hold secrets too."""
    address = {name: value for name, value in url.query.items() if name in _ADDRESS}
    shown = url.set(drivername=url.get_backend_name(), query={}).render_as_string()
    return f"{shown}?{urlencode(address, doseq=True, safe='/,:')}" if address else shown


def _parse(text: str) -> URL:
    for dialect in dialects().values():
        if url := dialect.parse_url(text):
            return url
    try:
        return make_url(text)
    except (ArgumentError, ValueError):
        if (without_driver := _DRIVER.sub(r"\1", text)) != text:
            return _parse(without_driver)
        # The parser's message is not shown, since it can quote the password.
        raise SettingsError(f"The database URL can't be read. Write it as {_EXAMPLES}.") from None
