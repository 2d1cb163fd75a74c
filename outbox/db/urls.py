"""Database URLs, in the one form that our own connections use."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from outbox.errors import SettingsError

DEFAULT_SCHEMA = "outbox"
CONNECT_TIMEOUT = 10
_EXAMPLES = '"postgresql://user:password@host:5432/name" or "sqlite:///outbox.db"'
_PLACE = ("service", "host", "hostaddr", "port")
_FOR_LIBPQ = re.compile(r"postgres(ql)?://|\w+\s*=")
_SLASH_IN_PASSWORD = re.compile(r"\w+://[^/@]*:[^/@]*/[^?]*@")  # libpq would read a host there
_DRIVER = re.compile(r"(?<=\Apostgresql)\+\w+")
_PORT = re.compile(r"[0-9]*")
# What libpq takes for a host in SQLAlchemy's `?host=name:5432`, or after an @ in a password.
_NO_HOST = re.compile(r"[^/@:]+(:[0-9]*$|.*@)")
_ASYNCPG_ONLY = ("ssl", "command_timeout", "prepared_statement_cache_size", "statement_cache_size")


def own_url(given: str | URL) -> URL:
    """The same database through psycopg or sqlite3, whichever driver the application uses."""
    url = _parse(given.strip()) if isinstance(given, str) else given
    if "@" in (url.host or "") or (url.password and "@" in (url.database or "")):
        raise SettingsError("The database URL has an @ in its password. Write that as %40.")
    backend = url.get_backend_name()
    if backend in ("postgresql", "postgres"):
        query = {name: value for name, value in url.query.items() if name not in _ASYNCPG_ONLY}
        if "ssl" in url.query:
            query["sslmode"] = url.query["ssl"]
        if "," in _hosts(url):  # or libpq would settle for a standby
            query.setdefault("target_session_attrs", "read-write")
        return url.set(drivername="postgresql+psycopg", query=query)
    if backend != "sqlite":
        raise SettingsError(f"Onceward runs on PostgreSQL and SQLite, not {backend}: {_EXAMPLES}.")
    if not url.database or ":memory:" in url.database or url.query.get("mode") == "memory":
        raise SettingsError(
            "An in-memory SQLite database is not durable, and no relay could see it. "
            'Use a file, as in "sqlite:///outbox.db".'
        )
    try:
        return url.set(drivername="sqlite", database=str(sqlite_file(url)), query={})
    except (ValueError, OSError, RuntimeError) as error:
        raise SettingsError(f"The database's path can't be used: {error}. Correct it.") from None


def connect_options(url: URL) -> dict[str, Any]:
    """psycopg's arguments. Lists of hosts and ports go to libpq as they are."""
    lists = {name: url.query[name] for name in ("host", "port") if name in url.query}
    if not any("," in value for value in lists.values()):
        lists = {}
    options = url.get_dialect()().create_connect_args(url.difference_update_query(lists))[1]
    return {"connect_timeout": CONNECT_TIMEOUT, **options, **lists, "client_encoding": "utf8"}


def _parse(text: str) -> URL:
    """libpq reads what psql accepts, and SQLAlchemy what only it does, such as `?ssl=require`."""
    if (
        _FOR_LIBPQ.match(text)
        and not _SLASH_IN_PASSWORD.match(text)
        and (url := _parse_as_libpq(text))
    ):
        return url
    try:
        return make_url(text)
    except (ArgumentError, ValueError):
        # Neither parser's message is shown, since it can quote the password.
        if (bare := _DRIVER.sub("", text)) != text:
            return _parse(bare)
        raise SettingsError(f"The database URL can't be read. Write it as {_EXAMPLES}.") from None


def _parse_as_libpq(text: str) -> URL | None:
    import psycopg  # not at the top: an application on SQLite should not pay for loading it

    try:
        options = {k: str(v) for k, v in psycopg.conninfo.conninfo_to_dict(text).items()}
    except (psycopg.Error, ValueError):
        return None
    hosts, ports = options.get("host", "").split(","), options.get("port", "").split(",")
    if not all(_PORT.fullmatch(port) for port in ports) or any(map(_NO_HOST.match, hosts)):
        return None
    host = port = None
    if len(hosts) == len(ports) == 1:
        port = int(options.pop("port")) if ports[0] else None
        host = None if hosts[0].startswith(("/", "@")) else options.pop("host", None)
    user, password, name = (options.pop(key, None) for key in ("user", "password", "dbname"))
    return URL.create("postgresql", user, password, host, port, name, options)


def _hosts(url: URL) -> str:
    query = url.normalized_query
    return url.host or ",".join(query.get("host") or query.get("hostaddr") or ())


def sqlite_file(url: URL) -> Path:
    return Path((url.database or "").removeprefix("file:")).resolve()


def absolute_url(given: object, folder: Path) -> str:
    """Check a URL, and anchor a relative SQLite path at `folder`."""
    if not isinstance(given, str):
        raise SettingsError(f"database is not a URL. Write it as {_EXAMPLES}.")
    url = own_url(given)
    if url.drivername != "sqlite":
        return given
    path = (make_url(given.strip()).database or "").removeprefix("file:")
    return url.set(database=str(folder / path)).render_as_string()


def shown_url(url: URL) -> str:
    """Without the password, and without options, which can hold secrets too."""
    place = {name: value for name, value in url.query.items() if name in _PLACE}
    shown = url.set(drivername=url.get_backend_name(), query={}).render_as_string()
    return f"{shown}?{urlencode(place, doseq=True, safe='/,:')}" if place else shown
