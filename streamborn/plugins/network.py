"""Which addresses a secret may go to unencrypted."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def is_this_machine(address: str) -> bool:
    """Tell whether a URL, or a host with or without its port, is a loopback address."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        return is_loopback(parts.hostname or "")
    except ValueError:
        return False


def refuse_plaintext(secret: str, address: str, remedy: str) -> None:
    """Raise `ValueError` if a secret would go unencrypted to another machine.

    Call it from a table that has the option `allow_plaintext`, unless that is set.
    """
    if not is_this_machine(address):
        raise ValueError(
            f"{secret} would go to {address} unencrypted. {remedy} or, if you trust that network, "
            "set allow_plaintext = true"
        )
