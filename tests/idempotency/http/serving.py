"""Real web servers with several workers, and a client that keeps no connection."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from tests.support.postgres import free_port
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[3]


class Reply(NamedTuple):
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def problem(self):
        return self.status, self.json["code"]


def connect(port):
    return HTTPConnection("127.0.0.1", port, timeout=60)


def request(port, method, path, body=None, headers=()):
    connection = connect(port)
    try:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


@contextmanager
def serve(command, cwd=ROOT, **environment):
    """Run `command` with a free port in place of {port}, and yield that port."""
    port = free_port()
    process = subprocess.Popen(
        [sys.executable, "-m", *command.format(port=port).split()],
        cwd=cwd,
        env=os.environ | environment,
        start_new_session=True,
    )

    def answers():
        assert process.poll() is None
        try:
            return request(port, "GET", "/")
        except OSError:
            return None

    try:
        wait_until(answers, timeout=90)
        yield port
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
