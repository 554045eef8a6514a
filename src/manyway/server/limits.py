"""Refusing early what is too large, too slow or too many."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from manyway.server.refusals import refusal

# An upload that has gone quiet must not keep its place in the queue.
_STALL_SECONDS = 30


@dataclass(frozen=True)
class Limits:
    app: ASGIApp
    megabytes: float
    queue: int
    _admitted: Counter[bool] = field(default_factory=Counter)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in {"GET", "HEAD"}:
            return await self.app(scope, receive, send)
        # Changes queue apart, so that a slow one cannot keep predictions out.
        predicting = scope["path"] == "/api/predict"
        if self._admitted[predicting] >= self.queue:
            busy = refusal(503, "the queue is full. Try again.", {"Retry-After": "1"})
            return await busy(scope, receive, send)
        self._admitted[predicting] += 1
        try:
            return await self.app(scope, self._metered(scope, receive), send)
        finally:
            self._admitted[predicting] -= 1

    def _metered(self, scope: Scope, receive: Receive) -> Receive:
        declared = int(Headers(scope=scope).get("content-length", 0))
        received = 0

        async def metered() -> Message:
            nonlocal received
            self._check_size(declared)
            try:
                async with asyncio.timeout(_STALL_SECONDS):
                    message = await receive()
            except TimeoutError:
                closing = {"Connection": "close"}
                raise HTTPException(408, "the upload stalled.", closing) from None
            # A chunked upload declares no length.
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        return metered

    def _check_size(self, count: int) -> None:
        if count > self.megabytes * 1e6:
            raise HTTPException(
                413,
                f"the request is past the limit of {self.megabytes:g} MB. Send fewer "
                "or smaller pictures.",
            )
