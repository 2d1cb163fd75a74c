"""The SQL function outbox.enqueue(), held against Python's."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from psycopg.errors import InvalidParameterValue

from outbox import Intent, InvalidIntent, Outbox
from outbox.model.intents import CREDENTIAL_HEADERS, MAX_OPTIONS_BYTES
from outbox.model.keys import check_name, key_text
from outbox.model.payloads import MAX_PAYLOAD_BYTES
from tests.outbox.enqueue.test_identity import VECTORS, parts, values
from tests.support import manual
from tests.support.intents import encode_intent
from tests.support.marks import only_postgresql
from tests.support.waiting import wait_until

pytestmark = only_postgresql
on_one_database = settings(max_examples=40, suppress_health_check=list(HealthCheck))
STORED = """SELECT id::text, key, fingerprint, payload, is_json, ordering_key, options::jsonb,
    created_at, due_at, expires_at FROM {}.effects WHERE id = %s"""
SOON = datetime(2150, 1, 1, 0, 0, 0, 123457, UTC)
HOUR = timedelta(hours=1)


@pytest.fixture
def db(app):
    with psycopg.connect(app.owner.url, autocommit=True, prepare_threshold=None) as connection:
        yield connection


def enqueue(db, schema="outbox", **given):
    """Takes Python's arguments."""
    given = {"destination": "mail", "key": "k", "payload": 1} | given
    if isinstance(given["payload"], bytes):
        given["bytes"] = given.pop("payload")
    if isinstance(given.get("expires"), datetime):
        given["expires_at"] = given.pop("expires")
    for name in given.keys() & {"payload", "headers", "params"}:
        given[name] = json.dumps(given[name])
    arguments = ", ".join(f"{name} => %({name})s" for name in given)
    return db.execute(f"SELECT * FROM {schema}.enqueue({arguments})", given).fetchone()


def assert_agrees(db, destination="mail", **given):
    """Both refuse, or both store the same."""
    given = {"key": "k", "payload": 1} | given
    with db.transaction(force_rollback=True):
        try:
            row = encode_intent("test", check_name(destination, "name"), Intent(**given))
        except InvalidIntent:
            with pytest.raises(InvalidParameterValue):
                enqueue(db, destination=destination, **given)
            return False
        id, created = enqueue(db, destination=destination, **given)
        *stored, now, due, expiry = db.execute(STORED.format("outbox"), [id]).fetchone()
    payload = stored.pop(3)
    options = row.options and json.loads(row.options)
    assert created
    assert stored == [row.id, row.key, row.fingerprint, row.is_json, row.ordering_key, options]
    if row.is_json:  # jsonb writes 1e22 out in digits
        assert json.loads(payload, parse_int=float) == json.loads(row.payload, parse_int=float)
    else:
        assert payload == row.payload
    assert due == (row.due_at or now + (row.due_in or 0))
    assert expiry == (row.expires_at if row.expires_in is None else now + row.expires_in)
    return True


def test_it_gives_the_published_vectors(app, db):
    schemas = {vector["namespace"]: vector["namespace"].replace("-", "_") for vector in VECTORS}
    for namespace, schema in schemas.items():
        Outbox(app.owner.url, namespace=namespace, schema=schema).migrate()
    for vector in VECTORS:
        schema, key = schemas[vector["namespace"]], vector["key"]
        if isinstance(key, list):
            [key] = db.execute("SELECT outbox.key(VARIADIC %s)", [[*map(str, key)]]).fetchone()
        with db.transaction(force_rollback=True):
            [id] = db.execute(
                f"""SELECT id FROM {schema}.enqueue(%s, %s, %s, %s, params => %s,
                    bytes => decode(%s, 'hex'))""",
                [
                    *(vector["destination"], vector.get("json"), key, vector["ordering_key"]),
                    *(json.dumps(vector["params"]), vector.get("bytes_hex")),
                ],
            ).fetchone()
            stored = db.execute(STORED.format(schema), [id]).fetchone()
        assert stored[:3] == (
            vector["id"],
            vector["key_text"],
            bytes.fromhex(vector["fingerprint"]),
        )


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def test_it_takes_and_refuses_what_python_does_at_every_limit(db):
    room = MAX_OPTIONS_BYTES - len('{"headers":{"A":""}}')
    pairs = {
        "destination": [("a" * 100, "a" * 101), ("_a.:/-", "-a"), ("a", "é"), ("a", "a\n")],
        "key": [("é" * 512, "é" * 512 + "a"), ("'; --%s", ""), ("a", None)],
        "ordering_key": [("a" * 1024, "a" * 1025), (None, "")],
        "payload": [
            (nested(100), nested(101)),
            (bytes(MAX_PAYLOAD_BYTES), bytes(MAX_PAYLOAD_BYTES + 1)),
        ],
        "headers": [
            ({"A": "a" * room}, {"A": "a" * (room + 1)}),
            ({"X-'|`": "a\tb é"}, {"A": "a\r\nB: b"}),
            ({"A": ""}, {"A": 1}),
            ({"A": "1"}, ["A"]),
            *[({name + "2": "a"}, {name.title(): "a"}) for name in (*CREDENTIAL_HEADERS, "host")],
        ],
        "params": [
            ({"a": -7, "b": "x/..y"}, {"a": "x/../y"}),
            ({"ID": "a"}, {"id": "a"}),
            *[({"a": 2**70}, {"a": bad}) for bad in (1.5, True, None, "", [1])],
        ],
        "delay": [(timedelta(36500), timedelta(36501)), (timedelta(0), -HOUR)],
        "at": [(SOON, SOON.replace(2200)), (SOON.replace(1971), SOON.replace(1970))],
        "expires": [(HOUR, -HOUR), (SOON, SOON.replace(2200))],
    }
    for name, cases in pairs.items():
        for fine, bad in cases:
            assert assert_agrees(db, **{name: fine}), name
            assert not assert_agrees(db, **{name: bad}), name
    assert assert_agrees(db, delay=HOUR, expires=SOON.replace(1999))
    assert not assert_agrees(db, delay=HOUR, at=SOON)
    assert not assert_agrees(db, delay=HOUR, expires=HOUR)
    assert not assert_agrees(db, at=SOON, expires=HOUR)
    assert not assert_agrees(db, at=SOON, expires=SOON)
    for call in (
        "enqueue('mail', NULL, 'k')",
        "enqueue(NULL, '1', 'k')",
        "enqueue('mail', '1', 'k', bytes => 'a')",
        "enqueue('mail', '1', 'k', on_mismatch => NULL)",
        "enqueue('mail', '1', 'k', at => 'infinity')",
        "key('a', NULL)",
        "key('a', '')",
    ):
        with pytest.raises(InvalidParameterValue):
            db.execute(f"SELECT outbox.{call}")


awkward = st.text("a./\\;\t\n\x7f\x85é-", max_size=4)


@on_one_database
@given(
    values.filter(lambda value: "\\u0000" not in json.dumps(value)),
    st.lists(parts, min_size=1, max_size=3),
    st.dictionaries(st.sampled_from(["A", "b-c", "é", "a b"]), awkward, max_size=1),
    st.dictionaries(awkward, awkward | st.integers(), max_size=2),
)
@example([2**64, 5e-324, 1.7976931348623157e308, -0.0, {"": {}}], ["k"], {}, {})
def test_any_intent_is_stored_as_python_stores_it(db, payload, key, headers, params):
    [text] = db.execute("SELECT outbox.key(VARIADIC %s)", [[*map(str, key)]]).fetchone()
    assert text == key_text(tuple(key))
    assert_agrees(db, payload=payload, key=text, ordering_key=text)
    assert_agrees(db, headers=headers)
    assert_agrees(db, params=params)


def test_each_side_recognises_the_others_effects(app, db):
    first = app.enqueue("mail", "py", {"a": 1.0, "b": 2})
    assert enqueue(db, key="py", payload={"b": 2, "a": 1}) == (first.id, False)
    with pytest.raises(psycopg.Error, match="another payload") as caught:
        enqueue(db, key="py")
    assert caught.value.sqlstate == "OW409"
    assert enqueue(db, key="py", on_mismatch="keep") == (first.id, False)
    id, _ = enqueue(db, key="sql")
    again = app.enqueue("mail", "sql", 1)
    assert (again.id, again.created) == (id, False)
    assert app.sql("SELECT count(*) FROM outbox.backlog") == [(2,)]


def test_a_racer_waits_and_is_compared_with_the_winner(app, db):
    with ThreadPoolExecutor() as pool, psycopg.connect(app.url) as winner:
        id, _ = enqueue(winner)
        racer = pool.submit(enqueue, db)
        wait_until(lambda: app.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        winner.commit()
        assert racer.result() == (id, False)


def test_it_wakes_relays_as_python_does(app, db, direct):
    with psycopg.connect(direct(app.url), autocommit=True) as listener:
        listener.execute("LISTEN outbox")
        for n, options in enumerate([{"delay": HOUR}, {}, {"ordering_key": "o"}]):
            enqueue(db, destination="sql", key=str(n), **options)
            app.enqueue("py", str(n), **options)
        db.execute("NOTIFY outbox, 'end'")
        heard = [note.payload for note in listener.notifies(timeout=30, stop_after=5)]
    assert heard == ["usql", "upy", "osql", "opy", "end"]


async def test_the_manuals_trigger_is_delivered_in_order_and_rolls_back(app, db):
    for block in manual.blocks("sql", "sql"):
        db.execute(block.code)
    with db.transaction(force_rollback=True):
        db.execute("UPDATE orders SET status = 'lost'")
    db.execute("UPDATE orders SET status = 'shipped'")
    seen = []
    await app.drain(events={"call": lambda effect: seen.append((effect.key, effect.payload))})
    statuses = ("new", "paid", "shipped")
    assert seen == [(f"order:42:{status}", {"id": 42, "status": status}) for status in statuses]
    assert app.box.get("mailer", ("welcome", 7)).payload == {"to": "ann@example.com"}
