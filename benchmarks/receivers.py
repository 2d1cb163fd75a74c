"""Where benchmark effects end up, and are counted."""

import http.client
import mmap
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.postgres import free_port

_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    keepalive_requests 100000000;
    server {{
        listen 127.0.0.1:{port};
        location / {{ return 200; }}
        location ~ ^/found/.+-.+-4.+-.+- {{ return 404; }}  # a lookup's made-up id is a UUID 4
        location /count {{ stub_status; }}
    }}
}}
"""


class Tally:
    """Counts calls. Each worker process has a counter that is mapped to a file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @staticmethod
    def own_counter() -> memoryview:
        with Path(os.environ["BENCH_FOLDER"], f"{os.getpid()}.tally").open("a+b") as file:
            file.truncate(8)
            return memoryview(mmap.mmap(file.fileno(), 8)).cast("q")

    def count(self) -> int:
        files = self._folder.glob("*.tally")
        return sum(int.from_bytes(file.read_bytes(), sys.byteorder) for file in files)


class Nginx:
    """Answers 200 to every request."""

    def __enter__(self) -> "Nginx":
        self._folder = tempfile.TemporaryDirectory()
        self._port, self._own_requests = free_port(), 0
        self.url = f"http://127.0.0.1:{self._port}/"
        settings = Path(self._folder.name, "nginx.conf")
        settings.write_text(_NGINX.format(port=self._port))
        self._process = subprocess.Popen(
            ["nginx", "-p", self._folder.name, "-e", "stderr", "-c", settings]
        )
        while not Path(self._folder.name, "nginx.pid").exists():
            if self._process.poll() is not None:
                raise RuntimeError("nginx did not start")
            time.sleep(0.01)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def count(self) -> int:
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        connection.request("GET", "/count")
        requests = int(connection.getresponse().read().splitlines()[2].split()[2])
        connection.close()
        self._own_requests += 1
        return requests - self._own_requests
