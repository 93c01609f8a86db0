"""Refuses a request before it costs anything: for its host, its key or its size."""

import hmac
import ipaddress
from collections.abc import Collection
from typing import Any

from starlette.datastructures import URL, Headers, MutableHeaders
from starlette.responses import JSONResponse

from neural_stylist_jax.service.schemas import MAX_BODY_BYTES

__all__ = ["Guard", "is_loopback"]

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
        self.app, self.key, self.local, self.open_paths = app, api_key, local, open_paths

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
        return None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope)
        app = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self.app
        await app(scope, receive, send_with_headers)
        return None
