"""Refuses a request before it costs anything: wrong host, no key, too large, or too many."""

import asyncio
import hmac
import ipaddress
from collections.abc import Collection
from typing import Any

from starlette.datastructures import URL, Headers, MutableHeaders
from starlette.responses import JSONResponse

from neural_stylist_jax.service.schemas import MAX_BODY_BYTES

__all__ = ["MAX_WAITING", "Guard", "is_loopback"]

MAX_WAITING = 32
_UPLOAD_SECONDS = 120
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:;"
    " frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """ASGI middleware. With `local`, it serves only names for this machine, so that another site
    cannot reach it by pointing its own name here. With a key, all but the `open_paths` need it."""

    def __init__(self, app: Any, api_key: str, local: bool, open_paths: Collection[str]):
        self.app, self.key, self.local, self.waiting = app, api_key, local, 0
        self.open_paths = open_paths

    def _refusal(self, scope: Any) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if self.local and not is_loopback(URL(scope=scope).hostname):
            return 403, "this server answers to localhost only. Start it with --host or an API key."
        given = headers.get("authorization", "").encode("latin-1")
        if (
            self.key
            and scope["path"].removeprefix(scope.get("root_path", "")) not in self.open_paths
            and not hmac.compare_digest(given, f"Bearer {self.key}".encode())
        ):
            return 401, "send the API key as Authorization: Bearer KEY"
        if scope["method"] != "POST":
            return None
        if "transfer-encoding" in headers or not headers.get("content-length", "").isdecimal():
            return 411, "send a Content-Length"
        if int(headers["content-length"]) > MAX_BODY_BYTES:
            return 413, f"over the limit of {MAX_BODY_BYTES:,} bytes a request"
        if self.waiting >= MAX_WAITING:
            return 429, f"over the limit of {MAX_WAITING} waiting requests. Try again in a moment."
        return None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        deadline = asyncio.get_running_loop().time() + _UPLOAD_SECONDS

        async def receive_in_time() -> Any:  # A stalled upload must not hold its place for ever.
            async with asyncio.timeout_at(deadline):
                return await receive()

        async def send_with_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refusal := self._refusal(scope):
            return await JSONResponse({"detail": refusal[1]}, refusal[0])(
                scope, receive, send_with_headers
            )
        posting = scope["method"] == "POST"
        self.waiting += posting
        try:
            return await self.app(scope, receive_in_time if posting else receive, send_with_headers)
        finally:
            self.waiting -= posting
