"""Lists every encrypted column, and how to encrypt its values again under a new key.

A new column with users' content must be added here. Otherwise `outbox encrypt` would skip it, and
its values would still need an old key that everyone takes for retired.
"""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import msgspec

from outbox.db.keyring import TEXT_MARK, keyring
from outbox.db.sql import Layout, Program, Sql
from outbox.store.delivery.rows import read_status, to_json
from outbox.store.delivery.sealing import (
    PLAIN_FINGERPRINT_BYTES,
    open_fingerprint,
    open_payload,
    seal_payload,
    seal_status,
)
from outbox.store.delivery.successes import members_of
from outbox.store.encryption.digests import keyed_id, read_secret

_IDS = Sql(
    """SELECT e.seq, CAST(e.id AS text) FROM {wanted} {probe: {effects} e; e.seq = wanted.seq}""",
    wanted="seq bigint",
)
_ID_OF_SEQ = "(SELECT CAST(id AS text) FROM {effects} WHERE seq = t.seq)"
_OWN_ID = "CAST(t.id AS text)"


class Content(NamedTuple):
    """One table's encrypted columns, and how `outbox encrypt` finds and rewrites their values.

    In the fields that hold SQL, the table is called `t`.
    """

    table: str
    primary_key: str  # names and types, as in "destination text, seq bigint"
    columns: str  # in the same form. The first is the one that can be large.
    is_stale: str  # SQL: the row has content that is plain or under another key
    context: str  # SQL: the values that `reseal` needs besides the columns
    reseal: Callable[..., Program[Sequence[Any]]]  # (layout, *context, *columns) to new columns


def prefixes(layout: Layout) -> dict[str, Any]:
    """Return the SQL parameters with which `Content.is_stale` tells up-to-date values from others.

    Each parameter is the start of a value that is sealed under the first configured key. There is
    one for each way of storing a value: as bytes, as text, in a status, and in `successes`.
    """
    key_id = keyring().ids[0]
    text = TEXT_MARK + key_id
    in_json = to_json(text).removesuffix('"')
    packed = layout.dialect.macro("successes.pack")([text])
    return {
        "key_id": bytes.fromhex(key_id),
        "text": text,
        "error": f'"error":{in_json}',
        "lookup_note": f'"lookup_note":{in_json}',
        "packed": packed.removeprefix("[").removesuffix('"]'),
    }


def _reseal_text(field: str, id: str, stored: str | None) -> Any:
    """Decrypt the text `field` of the effect `id`, and seal it under the first configured key."""
    keys = keyring()
    return keys.seal_text(field, id, keys.open_text(field, id, stored))


def _is_stale_text(column: str) -> str:
    return f"(t.{column} <> '' AND substr(t.{column}, 1, 11) <> :text)"


def _text_columns(table: str, primary_key: str, id: str = _ID_OF_SEQ, **fields: str) -> Content:
    """Return the `Content` of a table whose encrypted columns were all written by `seal_text`.

    `seal_text` ties a value to a field name and an id, and resealing must use the same ones.
    `fields` maps each column to its field name, and `id` is SQL for a row's id.
    """

    def reseal(layout: Layout, id: str, *stored: str | None) -> Program[Sequence[Any]]:
        yield from ()
        return [_reseal_text(*each) for each in zip(fields.values(), repeat(id), stored)]

    # The middleware deletes expired effects, and leaves some of their rows for pruning.
    is_stale = f"({' OR '.join(map(_is_stale_text, fields))}) AND {id} IS NOT NULL"
    columns = ", ".join(f"{column} text" for column in fields)
    return Content(table, primary_key, columns, is_stale, id, reseal)


def _reseal_effect(
    layout: Layout, id: str, stored: bytes, is_json: bool, fingerprint: bytes, options: str | None
) -> Program[Sequence[Any]]:
    yield from ()
    keys = keyring()
    payload = seal_payload(keys, id, *open_payload(id, bytes(stored), bool(is_json)))
    fingerprint = keys.seal("fingerprint", id, open_fingerprint(id, bytes(fingerprint)))
    return *payload, fingerprint, _reseal_text("options", id, options)


def _reseal_status(
    layout: Layout, id: str, result: str | None, stored: str | None
) -> Program[Sequence[Any]]:
    yield from ()
    if stored is not None:
        keys, status = keyring(), read_status(stored)
        error = keys.open_text("error", id, status.error)
        note = keys.open_text("note", id, status.lookup_note)
        status = msgspec.structs.replace(status, error=error, lookup_note=note)
        stored = to_json(seal_status(id, status))
    return _reseal_text("result", id, result), stored


def _reseal_successes(
    layout: Layout, first_seq: int, last_seq: int, members: str | None, packed: str
) -> Program[Sequence[Any]]:
    dialect = layout.dialect.module("statements.successes")
    seqs = members_of(first_seq, last_seq, members)
    ids = dict((yield _IDS(wanted=list(seqs))))
    results = zip(seqs, dialect.unpack(packed), strict=True)
    sealed = [
        _reseal_text("result", ids[seq], result) if seq in ids else "" for seq, result in results
    ]
    return (dialect.pack(sealed) if any(sealed) else None,)


def _reseal_tool_call(layout: Layout, _: None, intent: object) -> Program[Sequence[Any]]:
    return (keyed_id((yield from read_secret()), str(intent)),)


def _is_stale_in_status(name: str) -> str:
    """Return SQL for whether the status's field `name` is plain or under an old key."""
    return f"""({{position: t.standing; '"{name}":"'}} > 0
        AND {{position: t.standing; :{name}}} = 0)"""


# Values move between tables, as a result does from `successes` to `standings`. Each table is listed
# before those that its values can move to, so that a pass can't miss a value that moves.
CONTENT = [
    _text_columns("secrets", "name text", "t.name", value="secret"),
    _text_columns("signals", "n bigint", _OWN_ID, value="signal"),
    Content(
        "effects",
        "seq bigint",
        "payload bytes, is_json boolean, fingerprint bytes, options text",
        f"""length(t.fingerprint) = {PLAIN_FINGERPRINT_BYTES}
            OR length(t.fingerprint) > 0 AND substr(t.fingerprint, 2, 5) <> :key_id
            OR {_is_stale_text("options")}""",
        _OWN_ID,
        _reseal_effect,
    ),
    _text_columns(
        "evidence", "destination text, seq bigint, token bigint", _OWN_ID, result="result"
    ),
    Content(
        "successes",
        "destination text, last_seq bigint, first_seq bigint",
        "results text",
        "{position: t.results; :packed} = 0",
        "t.first_seq, t.last_seq, t.members",
        _reseal_successes,
    ),
    Content(
        "standings",
        "destination text, seq bigint",
        "result text, standing text",
        f"""{_is_stale_text("result")} OR {_is_stale_in_status("error")}
            OR {_is_stale_in_status("lookup_note")}""",
        _ID_OF_SEQ,
        _reseal_status,
    ),
    _text_columns("events", "n bigint", detail="detail"),
    _text_columns("rejections", "seq bigint", error="rejection"),
    _text_columns("handler_runs", "n bigint", error="handler error"),
    _text_columns(
        "agent_calls",
        "scope uuid, number integer",
        "CAST(t.effect AS text)",
        **{name: name for name in ("occurrence", "request", "arguments")},
    ),
    Content(
        "tool_calls",
        "job uuid, number integer",
        "intent uuid",
        "substr(CAST(t.intent AS text), 15, 1) = '8'",  # the UUID's version: see `keyed_id`
        "NULL",
        _reseal_tool_call,
    ),
]
