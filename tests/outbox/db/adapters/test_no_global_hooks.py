"""Importing outbox, and using it on PostgreSQL, leaves the rest of the process alone."""

import subprocess
import sys

from tests.support.marks import only_postgresql, only_sqlite

# Prints every hook that our packages register on a class or on the process.
SPY = """
import atexit, os, sys
from sqlalchemy import create_engine, event

def spy_on(module, name, is_global=lambda *args: True):
    real = getattr(module, name)

    def spy(*args, **options):
        frame = sys._getframe(1)
        while frame.f_globals["__name__"] == "sqlalchemy.event.api":
            frame = frame.f_back
        if frame.f_globals["__name__"].startswith("outbox") and is_global(*args):
            print(name, *(getattr(each, "__name__", each) for each in args[:2]))
        return real(*args, **options)

    setattr(module, name, spy)

for module in (event, event.api):
    spy_on(module, "listen", lambda target, *_: isinstance(target, type))
spy_on(atexit, "register")
spy_on(os, "register_at_fork")

from outbox import Outbox
"""
USE = """
engine = create_engine(sys.argv[1])
box = Outbox(engine)
box.migrate()
with box.cursor("job", source="s", schema="1") as cursor, engine.begin() as tx:
    box.enqueue(tx, "mail", 1, key="k")
    cursor.advance(tx, 1)
assert box.get("mail", "k")
"""


def hooks(code, *arguments):
    command = [sys.executable, "-c", SPY + code, *arguments]
    return sorted(subprocess.check_output(command, text=True).splitlines())


def test_importing_outbox_registers_no_hook():
    assert hooks("") == []


@only_postgresql
def test_a_box_on_postgresql_registers_no_hook(app):
    assert hooks(USE, app.url_for("psycopg", "")) == []


@only_sqlite
def test_boxes_on_sqlite_register_these_hooks_once(app):
    assert hooks(USE + "Outbox(engine)", app.url) == [
        "listen Pool checkout",
        "listen SQLiteDialect do_execute",
        "listen SQLiteDialect do_execute_no_params",
        "listen SQLiteDialect do_executemany",
        "register_at_fork",
    ]
