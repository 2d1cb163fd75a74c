"""A loopback TCP proxy in front of a test's PostgreSQL, to lose answers or go silent."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        self._upstream = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.flowing = threading.Event()  # clear it for silence
        self.flowing.set()
        self.cut_answer = None  # once the server sends these bytes, hang up instead
        self.cuts = 0
        self._sockets = []

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self._close(self._listener, *self._sockets)

    def in_front_of(self, url):
        return url.replace(f":{self._upstream}/", f":{self.port}/")

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._upstream))
                except ConnectionError:
                    client.close()
                    continue
                self._sockets += [client, server]
                for end in (client, server):  # before a pump can close them
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, is_answer):
        with suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if is_answer and self.cut_answer and self.cut_answer in data:
                    self.cut_answer = None
                    self.cuts += 1
                    break
                sink.sendall(data)
        self._close(source, sink)

    @staticmethod
    def _close(*sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
