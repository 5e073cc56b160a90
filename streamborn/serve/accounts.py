"""Whose program is at the other end of a connection within this machine. Only Linux tells."""

import ipaddress
import os
import struct
from pathlib import Path

Address = tuple[str, int]
_ROOT = 0


def is_another_account(client: Address, server: Address) -> bool:
    """Root counts as this account, since it can read any file."""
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
