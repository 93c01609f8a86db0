"""Bounds what requests hold: their memory, their places in the queue, and their time."""

import asyncio
import contextlib
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import JSONResponse

__all__ = ["MAX_WAITING", "STALL_SECONDS", "UPLOAD_SECONDS", "Admission"]

MAX_WAITING = 32
STALL_SECONDS = 10
UPLOAD_SECONDS = 120
_LARGE = 8_000_000  # Bytes. Such bodies are read one at a time, as parsing triples them.
_BUFFERED = 128_000_000  # Bytes of smaller bodies, at most.


class _Refused(Exception):
    def __init__(self, status: int, detail: str):
        self.reply = JSONResponse({"detail": detail}, status, {"connection": "close"})


class Admission:
    """ASGI middleware. A POST takes a place in the queue only once its body has come, so that
    stalled uploads hold none. It is dropped if its client leaves."""

    def __init__(self, app: Any):
        self.app, self.waiting, self.buffered = app, 0, 0
        self._one_large = asyncio.Lock()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self.app(scope, receive, send)
        is_large = int(Headers(scope=scope)["content-length"]) > _LARGE
        try:
            async with contextlib.AsyncExitStack() as held:
                if (messages := await self._read(receive, is_large, held)) is not None:
                    await self._queued(scope, messages, receive, send)
        except _Refused as refusal:
            await refusal.reply(scope, receive, send)
        return None

    async def _read(
        self, receive: Any, is_large: bool, held: contextlib.AsyncExitStack
    ) -> list[Any] | None:
        """The body's messages, or None if the client left."""
        messages: list[Any] = []
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                if is_large:
                    await held.enter_async_context(self._one_large)
                while not messages or messages[-1].get("more_body"):
                    messages.append(await asyncio.wait_for(receive(), STALL_SECONDS))
                    if not is_large:
                        self._hold(len(messages[-1].get("body", b"")), held)
        except TimeoutError:
            limits = f"{UPLOAD_SECONDS} seconds, with no pause over {STALL_SECONDS}"
            raise _Refused(408, f"over the limit for an upload: {limits}") from None
        return messages if messages[-1]["type"] == "http.request" else None

    def _hold(self, size: int, held: contextlib.AsyncExitStack) -> None:
        def release() -> None:
            self.buffered -= size

        self.buffered += size
        held.callback(release)
        if self.buffered > _BUFFERED:
            raise _Refused(429, f"over the limit of {_BUFFERED:,} waiting bytes. Try again soon.")

    async def _queued(self, scope: Any, messages: list[Any], receive: Any, send: Any) -> None:
        if self.waiting >= MAX_WAITING:
            raise _Refused(
                429, f"over the limit of {MAX_WAITING} waiting requests. Try again soon."
            )
        messages.reverse()
        leaving = asyncio.ensure_future(receive())  # After the body, only a disconnection comes.

        async def replay() -> Any:
            return messages.pop() if messages else await asyncio.shield(leaving)

        is_answered = False

        async def send_and_note(message: Any) -> None:
            nonlocal is_answered
            is_answered = True
            await send(message)

        answering = asyncio.ensure_future(self.app(scope, replay, send_and_note))
        self.waiting += 1
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
            if is_answered or answering.done():  # A finished reply counts as a disconnection too.
                await answering
        finally:
            self.waiting -= 1
            answering.cancel()  # Which takes its work off the queue, unless that has begun.
            leaving.cancel()
