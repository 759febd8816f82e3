"""A loopback TCP proxy that delays traffic and drops connections."""

import socket
import threading
import time
from contextlib import suppress

HANDSHAKE_BYTES = 8


class Proxy:
    """Forwards `address` to a port, after `delay` seconds. Set `replies_to_lose` to cut replies off."""

    def __init__(self, port):
        self.delay = 0
        self.replies_to_lose = 0
        self.connections = 0
        self._port = port
        self._links = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._threads = []
        self._start(self._accept)

    def _start(self, work, *arguments):
        self._threads.append(threading.Thread(target=work, args=arguments, daemon=True))
        self._threads[-1].start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._port))
                self._links += [client, server]
                self.connections += 1
                self._start(self._forward, client, server, False)
                self._start(self._forward, server, client, True)

    def _forward(self, source, sink, replies):
        forwarded = 0
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if replies and forwarded >= HANDSHAKE_BYTES and self.replies_to_lose:
                    self.replies_to_lose -= 1
                    break
                time.sleep(self.delay)
                sink.sendall(data)
                forwarded += len(data)
        self._cut(source, sink)

    @staticmethod
    def _cut(*links):
        for link in links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def disconnect(self):
        self._cut(*self._links)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._cut(self._listener)
        self._threads[0].join()
        self.disconnect()
        for thread in self._threads:
            thread.join()
        for link in (self._listener, *self._links):
            link.close()
