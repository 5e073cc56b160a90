"""Who may read or teach documents, and how much they may send."""

import hmac
import ipaddress
import os
import struct
import time
from functools import lru_cache
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamborn.plugins.network import is_this_machine
from streamborn.serve.batcher import inbox_is_full
from streamborn.settings.job import HttpSettings

_SENDING_SECONDS = 60
_SMALL_BYTES = 64 << 10  # of each body, for which there is always room
_FROM_A_PROXY = frozenset(
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"]
)
_SET_A_TOKEN = "Set http.token, or --token, and send it"
_MOST_WAITING_BYTES = 64 << 20
_TAKEN = "streamborn.body_bytes"
Address = tuple[str, int]
_ROOT = 0


def check_caller(request: Request, settings: HttpSettings) -> None:
    """Any page that a person visits can send to this machine, and can point its own name at it."""
    raw = request.scope["headers"]  # since `request.headers` is slow to find what it lacks
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in raw}
    host = headers.get("host", "")
    origin = headers.get("origin")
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
    elif not _FROM_A_PROXY.isdisjoint(headers):
        raise HTTPException(403, f"this request came through a proxy, from anyone. {_SET_A_TOKEN}")


def check_reader(request: Request, settings: HttpSettings) -> None:
    """With no token, documents are shown only to accounts that could read the state folder."""
    if not settings.token and is_another_account(request.scope["client"], request.scope["server"]):
        raise HTTPException(403, f"this request comes from another account. {_SET_A_TOKEN}")


_names_this_machine = lru_cache(maxsize=16)(is_this_machine)


class Bodies:
    """Reads bodies, within a limit for each and one for all large ones that wait."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._room = max(_MOST_WAITING_BYTES, 2 * most)

    async def read(self, request: Request) -> bytes:
        body = bytearray()
        size = int(request.headers.get("content-length", 0))
        deadline = time.monotonic() + _SENDING_SECONDS  # a connection that is silent is closed
        while size <= self._most:
            message = await request.receive()
            if message["type"] != "http.request" or time.monotonic() > deadline:
                raise HTTPException(408, "the body did not all arrive")
            body += message["body"]
            size = len(body)
            if size > _SMALL_BYTES:
                self._take_room(request, size)
            if size <= self._most and not message.get("more_body"):
                return bytes(body)
        advice = f"the body is over http.max_body_bytes ({self._most:,})"
        raise HTTPException(413, advice, {"Connection": "close"})

    def _take_room(self, request: Request, size: int) -> None:
        self.release(request)
        if size > self._room:
            raise inbox_is_full()
        self._room -= size
        request.scope[_TAKEN] = size

    def release(self, request: Request) -> None:
        self._room += request.scope.pop(_TAKEN, 0)


def is_another_account(client: Address, server: Address) -> bool:
    """Only Linux tells whose program a connection comes from. Root counts as this account."""
    for table in map(Path, ("/proc/net/tcp", "/proc/net/tcp6")):
        if not table.exists():
            continue
        for row in table.read_text().splitlines()[1:]:
            _, local, remote, _, _, _, _, account, _, inode, *_ = row.split()
            is_open = inode != "0"  # a closed socket is listed as root's
            if is_open and _is(local, client) and _is(remote, server):
                return int(account) not in (_ROOT, os.geteuid())
    return False


def _is(listed: str, address: Address) -> bool:
    """An address is listed in hexadecimal, as 32-bit words in this machine's byte order."""
    host, _, port = listed.partition(":")
    if int(port, 16) != address[1]:
        return False
    words = [int(host[at : at + 8], 16) for at in range(0, len(host), 8)]
    found = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
    return (getattr(found, "ipv4_mapped", None) or found) == ipaddress.ip_address(address[0])
