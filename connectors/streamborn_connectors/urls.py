"""The address of a service, which messages may show."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator


def _checked(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must begin with https:// or http://")
    if "@" in url:
        raise ValueError("must hold no login, which has settings of its own")
    return url


Url = Annotated[str, AfterValidator(_checked)]
