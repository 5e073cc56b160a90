"""Who may read or teach documents, and how much they may send."""

import asyncio
import hmac
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamborn.serve.relay import inbox_is_full
from streamborn.settings.job import HttpSettings, is_loopback

_SENDING_SECONDS = 60
_MOST_WAITING_BYTES = 64 << 20
_TAKEN = "streamborn.body_bytes"


def check_caller(request: Request, settings: HttpSettings) -> None:
    """Any page that a person visits can send to this machine, and can point its own name at it."""
    headers = dict(request.headers.items())  # it is slow to find what it lacks
    host, origin = headers.get("host", ""), headers.get("origin")
    is_foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
    if is_foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise HTTPException(403, "this request comes from another site's page")
    if settings.token:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        expected = settings.token.get_secret_value().encode()
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), expected):
            advice = "send the job's token, as in Authorization: Bearer TOKEN"
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
    elif not _names_this_machine(host):
        raise HTTPException(403, "without http.token, the Host must be localhost or its address")


@lru_cache(maxsize=16)
def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


class Bodies:
    """Reads bodies, within a limit for each and one for all that are not answered yet."""

    def __init__(self, most: int) -> None:
        self._most, self._room = most, max(_MOST_WAITING_BYTES, 2 * most)

    async def read(self, request: Request) -> bytes:
        body, size = bytearray(), int(request.headers.get("content-length", 0))
        try:
            async with asyncio.timeout(_SENDING_SECONDS):
                while size <= self._most:
                    if (message := await request.receive())["type"] != "http.request":
                        raise TimeoutError
                    body += message["body"]
                    self._room -= len(message["body"])
                    request.scope[_TAKEN] = size = len(body)
                    if self._room < 0:
                        raise inbox_is_full()
                    if size <= self._most and not message.get("more_body"):
                        return bytes(body)
        except TimeoutError:
            raise HTTPException(408, "the body did not all arrive") from None
        advice = f"the body is over http.max_body_bytes ({self._most:,})"
        raise HTTPException(413, advice, {"Connection": "close"})

    def release(self, request: Request) -> None:
        self._room += request.scope.pop(_TAKEN, 0)
