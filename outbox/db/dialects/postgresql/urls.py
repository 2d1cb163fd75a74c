"""Parses PostgreSQL connection strings, in every form that psql or SQLAlchemy accepts."""

import re
from typing import Any

from sqlalchemy import URL

CONNECT_TIMEOUT = 10
_FOR_LIBPQ = re.compile(r"postgres(ql)?://|\w+\s*=")
_SLASH_IN_PASSWORD = re.compile(r"\w+://[^/@]*:[^/@]*/[^?]*@")  # libpq would read a host there
_PORT = re.compile(r"[0-9]*")
# A host that libpq has misread: from SQLAlchemy's `?host=name:5432`, or from a password with an @.
_NO_HOST = re.compile(r"[^/@:]+(:[0-9]*$|.*@)")
_ASYNCPG_ONLY = ("ssl", "command_timeout", "prepared_statement_cache_size", "statement_cache_size")


def for_psycopg(url: URL) -> URL:
    """Return a URL of the same database for psycopg, whichever driver `url` names."""
    query = {name: value for name, value in url.query.items() if name not in _ASYNCPG_ONLY}
    if "ssl" in url.query:
        query["sslmode"] = url.query["ssl"]
    if "," in _hosts(url):  # or libpq would settle for a standby
        query.setdefault("target_session_attrs", "read-write")
    return url.set(drivername="postgresql+psycopg", query=query)


def connect_options(url: URL) -> dict[str, Any]:
    """Return the keyword arguments with which psycopg connects to this URL.

    Comma-separated lists of hosts and ports bypass SQLAlchemy, and go to libpq as they are.
    """
    lists = {name: url.query[name] for name in ("host", "port") if name in url.query}
    if not any("," in value for value in lists.values()):
        lists = {}
    options = url.get_dialect()().create_connect_args(url.difference_update_query(lists))[1]
    return {"connect_timeout": CONNECT_TIMEOUT, **options, **lists, "client_encoding": "utf8"}


def parse_as_libpq(text: str) -> URL | None:
    """Parse a connection string as psql does. Returns None if psql would refuse or misread it."""
    if not _FOR_LIBPQ.match(text) or _SLASH_IN_PASSWORD.match(text):
        return None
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
