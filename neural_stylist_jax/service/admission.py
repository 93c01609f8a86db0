"""Bounds what requests hold: their memory, their places in the queue, and their time."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.responses import JSONResponse

__all__ = ["MAX_WAITING", "STALL_SECONDS", "UPLOAD_SECONDS", "Admission", "Worker"]


MAX_WAITING = 32
STALL_SECONDS = 10
UPLOAD_SECONDS = 120
# Bytes. A body goes beyond the first only in its turn, since parsing triples it. Up to the second,
# one is taken however many bytes are waiting.
_LARGE, _SMALL = 8_000_000, 64_000
_BUFFERED = 128_000_000  # Bytes of waiting bodies, the one whose turn it is aside.
_VALUES = 50_000  # In a body. Each takes far more memory than its bytes.


class Worker:
    """Does slow work off the event loop, one piece at a time.

    Work waits outside the thread's own queue, which would keep a dropped request's body.
    """

    def __init__(self) -> None:
        self._thread, self._turn = ThreadPoolExecutor(1), asyncio.Lock()

    async def __call__[T](self, work: Callable[[Any], T], argument: Any) -> T:
        await self._turn.acquire()
        running = asyncio.wrap_future(self._thread.submit(work, argument))
        running.add_done_callback(lambda _: self._turn.release())
        return await asyncio.shield(running)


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
        try:
            async with contextlib.AsyncExitStack() as held:
                if (messages := await self._read(receive, held)) is not None:
                    await self._queued(scope, messages, receive, send)
        except _Refused as refusal:
            await refusal.reply(scope, receive, send)
        return None

    async def _read(self, receive: Any, held: contextlib.AsyncExitStack) -> list[Any] | None:
        """The body's messages, or None if the client left."""
        messages: list[Any] = []
        size = values = 0
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                while not messages or messages[-1].get("more_body"):
                    messages.append(await asyncio.wait_for(receive(), STALL_SECONDS))
                    part = messages[-1].get("body", b"")
                    await self._make_room(size, len(part), held)
                    size, values = size + len(part), values + sum(map(part.count, b",[{"))
        except TimeoutError:
            limits = f"{UPLOAD_SECONDS} seconds, with no pause over {STALL_SECONDS}"
            raise _Refused(408, f"over the limit for an upload: {limits}") from None
        if values > _VALUES:
            raise _Refused(413, f"over the limit of {_VALUES:,} values a request")
        return messages if messages[-1]["type"] == "http.request" else None

    async def _make_room(self, size: int, more: int, held: contextlib.AsyncExitStack) -> None:
        """For `more` bytes of a body that has `size` so far."""

        def release() -> None:
            self.buffered -= more

        if size > _LARGE:
            return
        self.buffered += more
        held.callback(release)
        if self.buffered > _BUFFERED and size + more > _SMALL:
            raise _Refused(429, f"over the limit of {_BUFFERED:,} waiting bytes. Try again soon.")
        if size + more > _LARGE:
            await held.enter_async_context(self._one_large)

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
