"""Whatever psql accepts as a database works, and so do SQLAlchemy's own forms."""

from contextlib import closing
from urllib.parse import quote

import pytest

from outbox import Outbox, Settings
from outbox.db.async_database import open_async
from outbox.db.sql import Sql
from outbox.db.urls import own_url
from outbox.errors import DatabaseUnavailable, SettingsError
from tests.support.postgres import Postgres, free_port


@pytest.fixture(scope="module")
def server():
    with Postgres(fsync="off") as server:
        server.execute('CREATE DATABASE "my shop"')
        yield server


def whereabouts():
    [row] = yield Sql("SELECT CAST(current_database() AS text), CAST(current_user AS text)")()
    return tuple(row)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://postgres@127.0.0.1:{dead},127.0.0.1:{port}/my%20shop",
        "postgresql+psycopg://postgres@127.0.0.1:{dead},127.0.0.1:{port}/my%20shop",
        "postgres://postgres@[::1]:{dead},127.0.0.1:{port}/my%20shop",
        "postgresql:///my%20shop?host=/nowhere,127.0.0.1&port={port}&user=postgres",
        "postgresql://postgres@{socket}:{port}/my%20shop",
        "postgresql://postgres@:{port}/my%20shop?host={socket}",
        "postgresql://?dbname=my%20shop&user=postgres&hostaddr=127.0.0.1&port={port}",
        "postgresql://?service=shop",
        "service=shop",
        "user=postgres dbname='my shop' hostaddr=127.0.0.1,127.0.0.1 port={dead},{port}",
        "host=127.0.0.1 port = {port} user=postgres dbname='my shop' password='a @/?b'",
        "host=127.0.0.1,127.0.0.1 port={dead},{port} user=postgres dbname='my shop'",
        "postgresql://postgres@/my%20shop?host=127.0.0.1:{dead}&host=127.0.0.1:{port}",
        "postgresql://postgres:a/b%@127.0.0.1:{port}/my%20shop?ssl=disable",
        "postgresql://postgres:12/b@127.0.0.1:{port}/my%20shop",
        "postgresql+asyncpg://postgres@127.0.0.1:{port}/my%20shop?command_timeout=5",
    ],
)
async def test_it_connects(server, form, tmp_path, monkeypatch):
    services = tmp_path / "services"
    services.write_text(
        f"[shop]\nhost=127.0.0.1\nport={server.port}\nuser=postgres\ndbname=my shop\n"
    )
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    url = form.format(port=server.port, dead=free_port(), socket=quote(str(server.folder), ""))
    with closing(Outbox(Settings(url))) as box:
        assert box.ledger.database.run(whereabouts()) == ("my shop", "postgres")
        awaited = open_async(box.ledger.database)
        assert await awaited.run(whereabouts()) == ("my shop", "postgres")
        await awaited.close()


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://app:Zq81xv@127.0.0.1:{dead},127.0.0.1:{dead}/shop",
        "postgresql://127.0.0.1:{dead}/shop?password=Zq81xv&sslpassword=Zq81xv",
        "postgresql://app:Zq81xv%zz@127.0.0.1:{dead},127.0.0.1:{dead}/shop",
        "postgresql://app:a@Zq81xv@127.0.0.1:{dead}/shop",
        "postgresql://app:Zq81xv@[::1/shop",
        "host=127.0.0.1 port={dead} password=Zq81xv",
        "host=127.0.0.1 port={dead} password=a Zq81xv",
        "host=127.0.0.1 port=none password=Zq81xv",
    ],
)
def test_no_error_shows_the_password(form):
    with pytest.raises((SettingsError, DatabaseUnavailable)) as raised:
        Outbox(form.format(dead=free_port())).migrate()
    assert "Zq81xv" not in str(raised.value)


def test_both_parsers_agree_on_which_database_it_is():
    url = "://app:p%40ss@db:5432/shop?sslmode=require"
    assert own_url(f"postgresql{url}") == own_url(f"postgresql+asyncpg{url}")
