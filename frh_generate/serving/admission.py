"""What a request must pass before any work is done for it: the key, the sizes and the queue."""

import asyncio
import secrets
from typing import TypeVar

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from .options import BODY_SECONDS, MAX_BODY
from .requests import Cancelled

M = TypeVar("M", bound=BaseModel)


class Admission:
    """Only the event loop's thread uses it."""

    def __init__(self, key: str | None, most: int) -> None:
        self._key, self._most, self.inside = key, most, 0

    def check_key(self, request: Request) -> None:
        given = request.headers.get("authorization", "").encode("latin-1")
        if self._key and not secrets.compare_digest(given, f"Bearer {self._key}".encode()):
            raise HTTPException(401, "The API key is missing or wrong.")

    async def read(self, request: Request, kind: type[M]) -> M:
        self.check_key(request)
        # A page of another site can post a form here, but not JSON.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPException(415, "Send the header Content-Type: application/json.")
        try:
            return kind.model_validate_json(await asyncio.wait_for(_body(request), BODY_SECONDS))
        except asyncio.TimeoutError:
            raise HTTPException(408, f"The request didn't arrive within {BODY_SECONDS} seconds.") from None
        except ClientDisconnect:
            raise Cancelled from None

    def enter(self, count: int) -> None:
        """For so many replies."""
        if count > self._most:
            raise HTTPException(400, f"The server has room for {self._most} replies at a time, and not for {count}.")
        if self.inside + count > self._most:
            raise HTTPException(429, f"The server has room for {self._most} replies at a time. Try again soon.")
        self.inside += count

    def leave(self, count: int = 1) -> None:
        self.inside -= count


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for part in request.stream():
        if len(body := body + part) > MAX_BODY:
            raise HTTPException(413, f"A request has at most {MAX_BODY:,} bytes.")
    return bytes(body)
