"""A TCP proxy whose connections a test can cut."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target):
        self._target, self._sockets = target.split(":"), set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.is_silent = False  # it then accepts connections, and never answers them
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for each in list(self._sockets):
            self._drop(each)

    def close(self):
        self._drop(self._listener)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets.add(client := self._listener.accept()[0])
                if not self.is_silent:
                    self._connect(client)

    def _connect(self, client):
        try:
            self._sockets.add(server := socket.create_connection(self._target))
        except OSError:
            self._drop(client)
            return
        for pair in ((client, server), (server, client)):
            threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                sink.sendall(data)
        self._drop(source)
        self._drop(sink)

    def _drop(self, each):
        self._sockets.discard(each)
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
