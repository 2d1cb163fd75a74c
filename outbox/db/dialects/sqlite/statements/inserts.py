"""SQLite's SQL for `outbox.store.delivery.inserts`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from outbox.db.sql import Sql


def statement(
    add_effects: Callable[[str, Mapping[str, str]], str],
    shared: Sequence[str],
    columns: Sequence[str],
) -> Sql:
    """Build the statement that adds the effects. The trigger queue_new_effect queues them.

    `add_effects` returns the SQL that inserts into `effects`. `shared` names the fields that have
    one value for all effects. `columns` names those that differ, and is empty for a single effect.
    """
    given = {name: f":{name}" for name in shared} | {name: name for name in columns}
    source, tables = "(SELECT {now} AS now)", {}
    if columns:
        given["fingerprint"] = "substr(:blobs, fingerprint, :fingerprint_size)"
        given["payload"] = "substr(:blobs, fingerprint + :fingerprint_size, payload)"
        source += " CROSS JOIN {given}"
        tables["given"] = ", ".join(f"{name} any" for name in columns)
    # Without a WHERE, SQLite would read the ON of ON CONFLICT as part of a join.
    return Sql(f"{add_effects(f'{source} WHERE true', given)} RETURNING id", **tables)


def parameters(columns: dict[str, Sequence[Any]]) -> dict[str, Any]:
    """Return the INSERT's parameters: the effects as JSON, and all their bytes in one blob.

    JSON can't hold bytes, so the blob has each effect's fingerprint followed by its payload. In the
    JSON, `fingerprint` is where that pair starts in the blob, and `payload` is the payload's
    length.
    """
    blobs = [
        fingerprint + payload
        for fingerprint, payload in zip(columns["fingerprint"], columns["payload"], strict=True)
    ]
    starts = accumulate(map(len, blobs), initial=1)
    packed = columns | {"fingerprint": starts, "payload": map(len, columns["payload"])}
    given = list(zip(*packed.values(), strict=False))
    return {
        "blobs": b"".join(blobs),
        "given": given,
        "fingerprint_size": len(columns["fingerprint"][0]),
    }
