"""A forwarded port on loopback, as `ssh -L` makes, whose replies can be held back."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class _Relay(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target)) as app:
            threading.Thread(target=self._ask, args=(app,), daemon=True).start()
            with suppress(OSError):
                while reply := app.recv(65536):
                    self.server.flowing.wait()
                    self.request.sendall(reply)

    def _ask(self, app):
        with suppress(OSError):
            while (request := self.request.recv(65536)) and not self.server.is_cut:
                app.sendall(request)
            app.shutdown(socket.SHUT_RDWR)


class Tunnel(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.is_cut, self.flowing = urlsplit(url).port, False, threading.Event()
        self.url = url.replace(f":{self.target}/", f":{self.server_address[1]}/")
        self.flowing.set()

    @contextmanager
    def holding(self):
        """No reply arrives until the block ends."""
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()


@contextmanager
def forwarded(url):
    with Tunnel(url) as tunnel:
        threading.Thread(target=tunnel.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield tunnel
        finally:
            tunnel.shutdown()
