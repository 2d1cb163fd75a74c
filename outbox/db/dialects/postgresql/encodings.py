"""Copes with PostgreSQL databases whose encoding is not UTF8.

We refuse to create our tables in such a database. One that already has them goes on working:
characters that it can't hold are stored as JSON escapes, so results come back whole and messages
stay readable.
"""

import codecs
import json
from functools import cache
from typing import Any

from outbox.db.sql import Program, Sql
from outbox.errors import SchemaError

# The parameters that may be escaped. An escaped key or name could name another operation.
_FREE_TEXT = frozenset({"result", "error", "reason", "actor", "detail", "holder"})
_ENCODING = Sql("SELECT current_database(), current_setting('server_encoding')")


def require_utf8() -> Program[None]:
    [(name, encoding)] = yield _ENCODING()
    if encoding != "UTF8":
        raise SchemaError(
            f"The database {name} has the encoding {encoding}, in which keys and replies can't be "
            "stored reliably. Nothing was created. Make a database with `createdb --encoding=UTF8 "
            "--template=template0`, and move your data there with pg_dump."
        )


def storable(connection: Any, sql: Sql, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return a statement's parameters, escaping characters that the database's encoding lacks."""
    setting = connection.info.parameter_status
    if (encoding := setting("client_encoding")) == "UTF8":  # only a borrowed one has another
        encoding = setting("server_encoding")
        if encoding in ("UTF8", "SQL_ASCII"):  # the second stores whatever bytes it is sent
            return parameters
    codec, escaped = _codec(encoding), dict(parameters)
    for name, value in parameters.items():
        if isinstance(value, str) and (name in sql.given or name in _FREE_TEXT):
            # The server decodes a given table's JSON, so its backslashes are doubled.
            backslash = "\\\\" if name in sql.given else "\\"
            lacking = (c for c in set(value) if not c.encode(codec, "ignore"))
            escapes = {ord(c): json.dumps(c)[1:-1].replace("\\", backslash) for c in lacking}
            escaped[name] = value.translate(escapes)
    return escaped


@cache
def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding.replace("WIN", "cp").replace("KOI8", "koi8_")).name
    except LookupError:
        return "ascii"
