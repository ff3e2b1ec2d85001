"""Counting the bytes that pass to and from a server on loopback."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


@contextmanager
def counting_proxy(address: str) -> Iterator[tuple[str, list[int]]]:
    """Yield an address that leads to the given one, and a list that gets the size of each chunk that passes."""
    passed: list[int] = []

    def carry(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(2**16):
                passed.append(len(chunk))
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as upstream:
                for link in (upstream, self.request):
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                (back := threading.Thread(target=carry, args=[upstream, self.request], daemon=True)).start()
                carry(self.request, upstream)
                back.join()

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"tcp://127.0.0.1:{server.server_address[1]}", passed
        finally:
            server.shutdown()
