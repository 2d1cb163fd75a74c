"""The identity of files and tables, and reading a table whose rows commit out of order."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from outbox import (
    AsyncTableReader,
    SettingsError,
    SourceChanged,
    TableReader,
    file_identity,
    table_identity,
)
from tests.support.cursors import open_job, page
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.postgres import Postgres

ORDERS = "CREATE TABLE orders (id bigserial PRIMARY KEY, note text)"
ORDER = "INSERT INTO orders DEFAULT VALUES"


def ids(rows):
    return [row["id"] for row in rows]


@only_sqlite
def test_a_cursor_is_not_applied_to_a_file_that_was_replaced(app):
    file = app.folder / "export.csv"
    file.write_text("id\n1\n2\n")
    whole, growing = file_identity(file), file_identity(file, first_lines=2)
    with open_job(app, source=growing) as cursor:
        page(app, cursor, 2)
    with file.open("a") as appending:
        appending.write("3\n")
    assert file_identity(file, first_lines=2) == growing
    assert file_identity(file) != whole

    file.write_text("id\n7\n8\n")
    with pytest.raises(SourceChanged):
        open_job(app, source=file_identity(file, first_lines=2)).__enter__()
    (app.folder / "next").write_text("id\n1\n9\n")
    (app.folder / "next").replace(file)
    assert file_identity(file, first_lines=2) != growing
    with pytest.raises(SettingsError, match="fewer than 4"):
        file_identity(file, first_lines=4)
    with pytest.raises(SettingsError, match="AUTOINCREMENT"):
        TableReader(app.engine, "orders")


@only_postgresql
@pytest.mark.parametrize(
    "replace", ["TRUNCATE orders RESTART IDENTITY", f"DROP TABLE orders; {ORDERS}"]
)
def test_a_cursor_is_not_applied_to_a_table_that_was_replaced(app, replace):
    app.sql(f"{ORDERS}; {ORDER}; {ORDER}")
    reader = TableReader(app.engine, "orders")
    with open_job(app, source=reader.identity()) as cursor:
        page(app, cursor, ids(reader.read(0))[-1])
        with psycopg.connect(app.owner.url, autocommit=True) as other:
            other.execute("ALTER TABLE orders ADD extra int")
            other.execute("VACUUM FULL orders")
            assert table_identity(app.url, "public.orders") == reader.identity()
            other.execute(f"{replace}; {ORDER}; {ORDER}; {ORDER}")
        with pytest.raises(SourceChanged):
            reader.read(cursor.position)

    source = table_identity(app.engine, "orders")
    with pytest.raises(SourceChanged):
        open_job(app, source=source).__enter__()
    app.box.cursors.change_source("sync", source=source, start=0, expect_generation=1, reason="new")
    with open_job(app, source=source) as cursor:
        assert ids(TableReader(app.engine, "orders").read(cursor.position)) == [1, 2, 3]


@only_postgresql
@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_the_reader_stops_before_a_row_that_may_yet_commit(app, ending):
    app.sql(f"{ORDERS}; CREATE TABLE unrelated (id serial); {ORDER}")
    reader = TableReader(app.engine, "orders", wait=0)
    with psycopg.connect(app.url) as late, psycopg.connect(app.url) as bystander:
        bystander.execute("INSERT INTO unrelated DEFAULT VALUES")
        late.execute("SELECT nextval('orders_id_seq')")  # it has no transaction id yet
        app.sql(ORDER)
        assert app.sql("SELECT id FROM orders WHERE id > 0") == [(1,), (3,)]
        assert (ids(reader.read(0)), reader.read(1)) == ([1], [])

        late.execute("INSERT INTO orders (id) VALUES (2)")
        getattr(late, ending)()
        late.execute(ORDER)  # a later writer does not hold up earlier ids
        assert ids(reader.read(1)) == ([2, 3] if ending == "commit" else [3])


@only_postgresql
def test_the_reader_waits_at_a_gap_among_negative_ids(app):
    app.sql(f"{ORDERS}; ALTER SEQUENCE orders_id_seq MINVALUE -9 RESTART -9; {ORDER}")
    with psycopg.connect(app.url) as late:
        late.execute(ORDER)
        app.sql(ORDER)
        assert ids(TableReader(app.engine, "orders", wait=0).read(-10)) == [-9]


@only_postgresql
def test_one_wait_clears_a_backlog_of_gaps_although_some_writer_is_always_open(app):
    app.sql(f"{ORDERS}; INSERT INTO orders SELECT FROM generate_series(1, 20)")
    app.sql("DELETE FROM orders WHERE mod(id, 2) = 1")
    reader = TableReader(app.engine, "orders", wait=0)
    with psycopg.connect(app.url) as writer:
        writer.execute(ORDER)
        assert reader.read(0, limit=2) == []
        writer.rollback()
        writer.execute(ORDER)
        app.sql(ORDER)
        read = [id for rows in reader.pages(0, limit=2) for id in ids(rows)]
    assert read == list(range(2, 21, 2))


@only_postgresql
def test_the_reader_misses_nothing_among_concurrent_writers(app):
    def write(seed):
        chance = random.Random(seed)
        with psycopg.connect(app.url, prepare_threshold=None) as connection:
            for _ in range(60):
                connection.execute(ORDER)
                time.sleep(chance.random() / 50)  # jitter, so that commits overtake each other
                connection.rollback() if chance.random() < 0.2 else connection.commit()

    app.sql(ORDERS)
    reader, seen = TableReader(app.engine, "orders"), [0]
    with ThreadPoolExecutor(4) as pool:
        writers, finished = [pool.submit(write, seed) for seed in range(4)], False
        while not finished:
            finished = all(writer.done() for writer in writers)
            for rows in reader.pages(seen[-1], limit=7):
                seen += ids(rows)
    assert [writer.result() for writer in writers] == [None] * 4
    assert [(id,) for id in seen[1:]] == app.sql("SELECT id FROM orders ORDER BY id")


@only_postgresql
async def test_odd_names_stay_names_and_a_reading_role_is_enough(owner):
    app = owner
    name, role = '"My: s"."100% {now}; x"', app.engine.url.database
    with psycopg.connect(app.url) as connection:
        connection.execute(
            f"""CREATE SCHEMA "My: s"; CREATE TABLE {name} ("N %" int GENERATED ALWAYS AS IDENTITY);
            INSERT INTO {name} SELECT FROM generate_series(1, 3);
            DELETE FROM {name} WHERE "N %" = 2;
            CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA "My: s" TO {role};
            GRANT SELECT ON {name} TO {role}"""
        )
    reader = AsyncTableReader(app.url.replace("postgres@", f"{role}@"), name, column="N %")
    assert [rows async for rows in reader.pages(0, limit=1)] == [[{"N %": 1}], [{"N %": 3}]]
    assert await reader.identity() == table_identity(app.url, name)
    await reader.close()


@only_postgresql
def test_a_table_that_cannot_be_read_safely_is_refused(app):
    app.sql(
        f"{ORDERS}; {ORDER}; CREATE TABLE cached (id int GENERATED ALWAYS AS IDENTITY (CACHE 9))"
    )
    for table, column in (("cached", "id"), ("orders", "note"), ("orders", "missing")):
        with pytest.raises(SettingsError, match="CACHE 1"):
            TableReader(app.engine, table, column=column).read(0)
    for missing in ("order", "orders; DROP TABLE orders"):
        with pytest.raises(SettingsError, match="no table"):
            table_identity(app.engine, missing)
    with pytest.raises(SettingsError, match="start the cursor at 0"):
        TableReader(app.engine, "orders").read(None)
    with pytest.raises(SourceChanged, match="only up to 1"):
        TableReader(app.engine, "orders").read(5)


def test_the_reader_waits_for_a_prepared_transaction_and_refuses_a_replica():
    with Postgres(fsync="off", max_prepared_transactions=1) as server:
        server.execute(ORDERS)
        reader = TableReader(server.url(), "orders", wait=0)
        with psycopg.connect(server.url()) as late:
            late.execute(ORDER)
            server.execute(ORDER)
            assert reader.read(0) == []
            late.execute("PREPARE TRANSACTION 'late'")
        assert reader.read(0) == []
        server.execute("COMMIT PREPARED 'late'")
        assert ids(reader.read(0)) == [1, 2]

        server.crash()
        (server.data / "standby.signal").touch()
        server.start()
        with pytest.raises(SettingsError, match="replica"):
            reader.read(2)
        reader.close()
