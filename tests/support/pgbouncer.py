"""PgBouncer in transaction mode, in front of a test's PostgreSQL and standing in for it."""

import os
import shutil
import socket
import subprocess
from uuid import uuid4

from tests.support.postgres import free_port
from tests.support.waiting import wait_until

# Round robin hands each transaction another server connection, so that session state is missed.
# The timeouts are short because PgBouncer answers an outage by making its clients wait.
_SETTINGS = """
[databases]
* = host=127.0.0.1 port={upstream}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
auth_user = postgres
pool_mode = transaction
server_round_robin = 1
max_client_conn = 500
default_pool_size = 100
query_wait_timeout = 5
client_login_timeout = 5
server_login_retry = 0.1
log_connections = 0
log_disconnections = 0
"""


def prepare_nothing(dialect, _record, _arguments, options):
    """A `do_connect` hook with what docs/guides/deploying.md asks of an application's engines."""
    if dialect.driver == "psycopg":
        options["prepare_threshold"] = None
    elif dialect.driver == "asyncpg":
        options["statement_cache_size"] = options["prepared_statement_cache_size"] = 0
        options["prepared_statement_name_func"] = lambda: f"s{uuid4().hex}"


class PgBouncer:
    def __init__(self, server):
        self._server, self.port = server, free_port()

    def __enter__(self):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            raise RuntimeError("PgBouncer is missing. Run `scripts/install-packages pgbouncer`.")
        users, settings = (self.folder / f"pgbouncer-{self.port}.{end}" for end in ("txt", "ini"))
        users.write_text('"postgres" ""\n')
        upstream = self._server.port
        settings.write_text(_SETTINGS.format(upstream=upstream, port=self.port, users=users))
        self._process = subprocess.Popen([program, "--quiet", settings], user=self._server.user)
        wait_until(self._is_listening)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def __getattr__(self, name):
        return getattr(self._server, name)

    def in_front_of(self, url):
        return url.replace(f":{self._server.port}/", f":{self.port}/")

    def url(self, database="postgres"):
        return self.in_front_of(self._server.url(database))

    def create_database(self, template=None):
        return self.in_front_of(self._server.create_database(template=template))

    def _is_listening(self):
        assert self._process.poll() is None, "PgBouncer did not start."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
