"""Serves the store's public pages over HTTP, read-only and behind the password."""

import base64
import hmac
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from deployments.server import listen
from dre.errors import StoreError
from dre.store.versions import Store

STOP_SECONDS = 2  # Requests that are under way get this long to finish when the server stops.


@contextmanager
def serve_pages(store: Store, port: int, password: str) -> Iterator[None]:
    """Serve the pages on loopback from another thread, until the block ends. `password` is USER:PASSWORD."""
    config = uvicorn.Config(
        _application(store, password),
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,  # The default would replace the logging setup of the whole process.
        log_level="error",
        access_log=False,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    server = uvicorn.Server(config)
    with listen(port) as listener:
        # Otherwise a short page waits 40 ms for the client to acknowledge its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(2 * STOP_SECONDS)


def _application(store: Store, password: str) -> Starlette:
    expected = b"Basic " + base64.b64encode(password.encode())

    async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Ask for the password before routing, so that no path or method is answered without it."""
        if hmac.compare_digest(request.headers.get("Authorization", "").encode(), expected):
            response = await call_next(request)
        else:
            status = HTTPStatus.UNAUTHORIZED
            response = PlainTextResponse(status.phrase, status, {"WWW-Authenticate": 'Basic realm="dre"'})
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    def page(request: Request) -> Response:
        path = request.path_params["path"] or "index.html"
        try:
            content = store.page(path)
        except StoreError:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE) from None
        if not content:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return Response(content, media_type="application/json" if path.endswith(".json") else "text/html")

    return Starlette(routes=[Route("/{path:path}", page)], middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])
