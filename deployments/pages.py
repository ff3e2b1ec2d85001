"""The store's public pages over HTTP, read-only and behind the password."""

import base64
import hmac
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from deployments.server import listen
from dre.errors import StoreError
from dre.store.versions import Store


@contextmanager
def serve_pages(store: Store, port: int, password: str) -> Iterator[None]:
    expected = b"Basic " + base64.b64encode(password.encode())

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), expected):
                return self.answer(HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": 'Basic realm="dre"'})
            path = unquote(self.path.partition("?")[0]).removeprefix("/") or "index.html"
            try:
                page = store.page(path)
            except StoreError:
                return self.answer(HTTPStatus.SERVICE_UNAVAILABLE, {})
            kind = "application/json" if path.endswith(".json") else "text/html; charset=utf-8"
            return self.answer(HTTPStatus.OK if page else HTTPStatus.NOT_FOUND, {"Content-Type": kind}, page)

        def answer(self, status: HTTPStatus, headers: dict[str, str], body: bytes | None = None) -> None:
            body = body or status.phrase.encode()
            self.send_response(status)
            for name, value in (
                headers | {"Content-Length": str(len(body)), "X-Content-Type-Options": "nosniff"}
            ).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Requests are not logged."""

    with ThreadingHTTPServer(("127.0.0.1", port), Pages, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listen(port)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
