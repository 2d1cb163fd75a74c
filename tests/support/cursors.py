"""A job named "sync" that enqueues to "mail", for the tests of cursors."""

import sqlite3
import subprocess
from contextlib import closing

from tests.support.postgres import programs
from tests.support.waiting import wait_until

JOB = {"source": "crm@1", "schema": "id/1", "start": 0}


def open_job(app, name="sync", **options):
    return app.box.cursor(name, **JOB | options)


def page(app, cursor, position, *keys):
    """Commit an advance with its effects. With no keys, there is one named after the position."""
    with app.engine.begin() as tx:
        for key in keys or [position]:
            app.box.enqueue(tx, "mail", {}, key=str(key))
        cursor.advance(tx, position)


def made_from(app):
    """Each effect's key, with the position that made it, or "no run"."""
    keys = [effect.key for effect in app.operations.effects(limit=1000)]
    origins = {key: app.box.cursors.origin("mail", key) for key in keys}
    return {key: origin.position if origin else "no run" for key, origin in origins.items()}


def wait_for_lock(app):
    wait_until(lambda: app.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"))


def backup(app):
    """Take a real backup, and return the function that restores it in place."""
    file = app.folder / "backup"
    if app.on_postgresql:
        subprocess.run([programs() / "pg_dump", "-Fc", "-f", file, app.owner.url], check=True)
        restore = [programs() / "pg_restore", "--clean", "-1", "-d", app.owner.url, file]
        return lambda: subprocess.run(restore, check=True)

    def copy(source, target):
        with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
            one.backup(other)

    copy(app.engine.url.database, file)
    return lambda: copy(file, app.engine.url.database)
