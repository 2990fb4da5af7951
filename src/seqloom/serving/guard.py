"""Who may call the server, and with how much."""

import hmac
import ipaddress
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_JSON, LARGEST_FORM = 2 << 20, 64 << 20  # bytes
IN_MEMORY = 512 << 20  # bytes of all the requests in flight
PUBLIC = ("/", "/page.js", "/page.css", "/health", "/docs", "/openapi.json")  # they say nothing of the model


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def busy() -> HTTPException:
    return HTTPException(503, "The server's queue is full. Try again shortly.", {"Retry-After": "1"})


class Guard:
    """Without a token, it answers only to loopback names and its own page, so that no web site can reach it through
    a visitor's browser.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token, self.held = app, token, 0

    def _admit(self, path: str, headers: Headers) -> None:
        host = headers.get("host", "localhost")
        if self.token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self.token.encode())
            if not right and path not in PUBLIC:
                raise HTTPException(401, "Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})
        elif not is_loopback(_name(host)) or headers.get("origin", f"//{host}").partition("//")[2] != host:
            raise HTTPException(403, "Without a token, the server answers only to localhost and its own page.")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> Any:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, size = Headers(scope=scope), 0
        most = LARGEST_FORM if headers.get("content-type", "").startswith("multipart/form-data") else LARGEST_JSON

        def check(length: int) -> None:
            if length > most:
                raise HTTPException(413, f"This request may have at most {most >> 20} MiB. Split it.")
            if self.held > IN_MEMORY:
                raise busy()

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size, self.held = size + len(message.get("body", b"")), self.held + len(message.get("body", b""))
            check(size)
            return message

        try:
            self._admit(scope["path"], headers)
            check(int(headers.get("content-length", 0)))
        except HTTPException as refusal:
            return await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(
                scope, receive, send
            )
        try:
            return await self.app(scope, counted, send)
        finally:
            self.held -= size


def _name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].lower()
