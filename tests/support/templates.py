"""Migrated databases for tests. Copying a template takes a third of the CPU time of migrating."""

import shutil
import sqlite3
from contextlib import closing
from functools import cached_property

import psycopg

from outbox import Outbox
from outbox.db.dialects.postgresql.statements.recovery import current_site
from outbox.store.delivery.sites import file_site


class Templates:
    """Each copy is given its own site, or else it would be taken for a copy and send nothing."""

    def __init__(self, folder):
        self._folder, self._on_server = folder, {}

    def copy_on(self, server):
        """Return the URL of a new, migrated database on a PostgreSQL server."""
        if server not in self._on_server:
            self._on_server[server] = _migrated(server.direct(server.create_database()))
        url = server.create_database(template=self._on_server[server])
        site = current_site.format(installation="outbox.installation")
        with psycopg.connect(server.direct(url), autocommit=True) as connection:
            connection.execute(f"UPDATE outbox.installation SET site = {site}")
        return url

    def copy_to(self, file):
        """Make `file` a migrated SQLite database."""
        shutil.copy(self._file, file)
        with closing(sqlite3.connect(file, isolation_level=None)) as connection:
            connection.execute("UPDATE outbox_installation SET site = ?", [file_site(file)])

    @cached_property
    def _file(self):
        _migrated(f"sqlite:///{self._folder}/template.db")
        return self._folder / "template.db"


def _migrated(url):
    with closing(Outbox(url, namespace="test")) as box:
        box.migrate()
    return url
