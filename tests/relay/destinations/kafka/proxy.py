"""Stands between clients and one broker on loopback, and loses or holds chosen requests."""

import socket
import struct
import threading
from collections import Counter, defaultdict
from contextlib import suppress

PRODUCE, FETCH, METADATA, FIND_COORDINATOR, API_VERSIONS = 0, 1, 3, 10, 18
INIT_PRODUCER, ADD_PARTITIONS, END_TRANSACTION, LOG_IN = 22, 24, 26, 36
_NAME_BROKERS = (METADATA, FIND_COORDINATOR)


class Proxy:
    """A fault is "lose_request", "lose_answer" (both hang up), "swallow" or "hold".

    A request that is held reaches the broker after `release`, whatever became of its client.
    """

    def __init__(self, broker):
        host, _, port = broker.rpartition(":")
        self._broker = host, int(port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self.seen, self.faults = Counter(), Counter()  # by kind of request
        self.largest = defaultdict(bytes)  # request, by kind
        self.newest_versions = {}  # by kind of request: makes the broker look like an older one
        self.rewrites = {API_VERSIONS: self._with_older_versions}  # of answers, by kind of request
        self.clients = set()  # the connections that are open
        self._plans = {}
        self._lock, self._released = threading.Lock(), threading.Event()
        self.late_answers = []

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.release()

    def plan(self, kind, fault, times=10**9, after=0):
        self._plans[kind] = fault, range(self.seen[kind] + after, self.seen[kind] + after + times)

    def heal(self):
        self._plans.clear()

    def release(self):
        self._released.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        self.clients.add(client)
        self._forward(client)
        self.clients.remove(client)

    def _forward(self, client):
        with suppress(OSError, EOFError), client, socket.create_connection(self._broker) as broker:
            while True:
                request = _read_frame(client)
                [kind] = struct.unpack_from(">h", request, 4)
                self.largest[kind] = max(self.largest[kind], request, key=len)
                fault = self._fault_for(kind)
                if fault == "lose_request":
                    return
                if fault == "swallow":
                    continue
                if fault == "hold":
                    self._released.wait()
                broker.sendall(request)
                answer = _read_frame(broker)
                if fault == "hold":
                    self.late_answers.append(answer)
                if fault == "lose_answer":
                    return
                if kind in _NAME_BROKERS:
                    ports = (struct.pack(">i", port) for port in (self._broker[1], self._port))
                    answer = answer[:8] + answer[8:].replace(*ports, 1)
                if rewrite := self.rewrites.get(kind):
                    answer = rewrite(answer)
                client.sendall(answer)

    def _with_older_versions(self, answer):
        """Before version 3, the rows follow a length, a correlation id, a code and a count."""
        answer = bytearray(answer)
        for row in range(*struct.unpack_from(">i", answer, 10)):
            kind, oldest, newest = struct.unpack_from(">hhh", answer, 14 + 6 * row)
            newest = self.newest_versions.get(kind, newest)
            struct.pack_into(">hh", answer, 16 + 6 * row, min(oldest, newest), newest)
        return answer

    def _fault_for(self, kind):
        with self._lock:
            fault, turns = self._plans.get(kind, (None, ()))
            self.seen[kind] += 1
            if self.seen[kind] - 1 not in turns:
                return None
            self.faults[kind] += 1
            return fault


def _read_frame(connection):
    head = connection.recv(4, socket.MSG_WAITALL)
    if len(head) == 4:
        size = int.from_bytes(head, "big")
        if len(body := connection.recv(size, socket.MSG_WAITALL)) == size:
            return head + body
    raise EOFError
