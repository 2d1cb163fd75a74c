"""Every page's Python runs. A page that needs more than an empty folder has a test of its own."""

import asyncio
import re
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from outbox import ABSENT, Rejected
from tests.outbox.enqueue.conftest import connection  # noqa: F401
from tests.support import manual
from tests.support.marks import only_postgresql, only_sqlite

_TESTS = "".join(file.read_text("utf-8") for file in manual.ROOT.glob("tests/**/test_*.py"))
_STAGED = {
    *re.findall(r'manual\.(?:run|follow)\(\s*"([\w-]+)"', _TESTS),
    *re.findall(r'manual\.code\("([\w-]+)", "python"\)', _TESTS),
}
SHIPPING = {"url": "http://127.0.0.1:9/never-called"}


@pytest.mark.parametrize(
    "page", [page for page in manual.PAGES if manual.blocks(page, "python") and page not in _STAGED]
)
def test_a_page_runs_in_an_empty_folder(page, tmp_path):
    manual.run(page, tmp_path)


def test_the_tutorial(tmp_path):
    outputs = manual.follow("tutorial", tmp_path)

    assert re.findall(r"welcome:\d +(\w+) ", outputs[1]) == ["succeeded", "unknown", "succeeded"]
    recipients = sorted((tmp_path / "sent.txt").read_text().split()[1::2])
    assert recipients == ["ann@example.com", "bo@example.com", "cy@example.com"]


def test_the_readme(app):
    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: Mapped[int] = mapped_column(primary_key=True)

    Base.metadata.create_all(app.owner.engine)
    keys = []
    psp = SimpleNamespace(charge=lambda cents, idempotency_key: keys.append(idempotency_key) or 7)
    names = {"engine": app.engine, "order": Order(), "psp": psp, "Charge": int}
    page = manual.run("README", app.folder, **names)

    assert app.box.get("shipping", "ship:1").payload == {"order": 1}
    assert page.charge(1, 1999) == page.charge(1, 1999) == 7
    assert keys == [str(app.box.get("charge", "order:1").id)]
    page.box.close()


@only_sqlite
@pytest.mark.usefixtures("connection")
def test_writing(app):
    users = SimpleNamespace(create=lambda email: SimpleNamespace(id=9))
    page = manual.run("writing", app.folder, User=SimpleNamespace(objects=users))
    page.box = app.box  # the one on Django's database
    page.sign_up("cy@example.com")
    assert app.box.get("mailer", "welcome:9").payload == {"to": "cy@example.com"}


@only_postgresql
def test_cursors(app):
    contacts = [SimpleNamespace(id=id, email=f"{id}@example.com") for id in (1, 5)]
    crm = SimpleNamespace(contacts=lambda after: [c for c in contacts if c.id > after][:1])
    app.sql("CREATE TABLE orders (id serial); INSERT INTO orders DEFAULT VALUES")
    manual.run("cursors", app.folder, box=app.box, engine=app.engine, crm=crm)

    assert [cursor.position for cursor in app.box.cursors.list()] == [{"id": 5, "region": "eu"}, 1]
    assert (app.counts("mailer"), app.counts("shipping")) == ({"pending": 2}, {"pending": 1})


@only_sqlite
def test_audit(app):
    app.configure(shipping=SHIPPING)
    id = app.enqueue("shipping", "order:1").id
    app.write("export.csv", f"reference\n{id}\n")
    mail = SimpleNamespace(sent=lambda after: [SimpleNamespace(message_id=id, number="7")])
    page = manual.run("audit", app.folder, mail=mail)

    assert [(found.kind, found.key) for found in page.report.findings] == [
        ("unrecorded", "order:1")
    ]
    assert [record.ref for record in page.list_mail(None)] == ["7"]


@only_sqlite
async def test_dashboard(app):
    async def send(message):
        sent.append(message)

    app.configure(shipping=SHIPPING)
    page, sent = manual.run("dashboard", app.folder), []
    request = {"type": "http", "method": "GET", "path": "/outbox/", "query_string": b""}
    request |= {"scheme": "https", "headers": [(b"host", b"ops.example.com")]}
    for session in ({}, {"operator": "ann"}):
        await page.app(request | {"session": session}, asyncio.Queue().get, send)
    assert [message["status"] == 200 for message in sent if "status" in message] == [False, True]


@only_sqlite
def test_monitoring(app):
    app.configure(shipping=SHIPPING)
    page = manual.run("monitoring", app.folder)
    try:
        assert REGISTRY.get_sample_value("outbox_database_up") == 1
    finally:
        REGISTRY.unregister(page.relay.monitor.metrics)
    assert page.problem  # the relay has not been started


@only_sqlite
def test_destinations(app):
    sent = {}
    mail = SimpleNamespace(
        send=lambda to, message_id: sent.setdefault(message_id, to),
        find=lambda message_id: sent.get(message_id),
    )
    page = manual.run("destinations", app.folder, mail=mail)
    for to in ("ann@example.com", "nobody"):
        app.enqueue("mailer", to, {"to": to})
    effect = app.box.get("mailer", "ann@example.com")

    assert page.find_mail(effect) is ABSENT
    assert page.send_mail(effect) == page.find_mail(effect).result == "ann@example.com"
    with pytest.raises(Rejected):
        page.send_mail(app.box.get("mailer", "nobody"))


@only_sqlite
def test_kafka(app):
    with app.engine.begin() as tx:
        manual.run("kafka", app.folder, box=app.box, tx=tx)
    assert app.box.get("events", "paid:42").ordering_key == "order:42"
