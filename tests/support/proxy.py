"""A forward proxy, plain and CONNECT, that reaches one loopback port only."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, upstream_port, *, refuse_with=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port, self.refuse_with = upstream_port, refuse_with
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.heads = []  # how each connection began

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        client, proxy = self.request, self.server
        start = b""
        while b"\r\n\r\n" not in start and (data := client.recv(65536)):
            start += data
        proxy.heads.append(start.partition(b"\r\n\r\n")[0].decode())
        if proxy.refuse_with:
            client.sendall(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\n\r\n" % proxy.refuse_with)
            return
        upstream = socket.create_connection(("127.0.0.1", proxy.upstream_port))
        with upstream, suppress(OSError):
            if start.startswith(b"CONNECT"):
                client.sendall(b"HTTP/1.1 200 Established\r\n\r\n")
            else:
                upstream.sendall(start)
            other = {client: upstream, upstream: client}
            while True:
                ready = select.select(other, (), ())[0][0]
                if not (data := ready.recv(65536)):
                    return
                other[ready].sendall(data)
