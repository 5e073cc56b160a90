"""A mail's headers as fields, such as `subject` and `from.domain`."""

import email.header
import re
from collections.abc import Mapping
from contextlib import suppress
from email.errors import HeaderParseError
from email.message import Message
from typing import Any

from streamborn.plugins.mail.decoding import charset_of, decoded

_MOST_HEADERS = 200
_MOST_BYTES = 1 << 16
_ADDRESS_HEADERS = ("from", "to", "cc", "bcc", "sender", "reply-to", "return-path", "delivered-to")
# No header may stand in for these fields, or its sender could teach the model.
_NO_HEADERS = ("text", "body", "label", "labels", "id", "by", "mailbox", "file")
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
_MAIN_HEADER = re.compile(rb"\n(?:from|to|subject|content-[\w-]+):", re.I)
_BROKEN_HEADER = re.compile(rb"\n(?![!-9;-~]++:|[ \t])")
_NAME_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"(?!@)|\([^()]*+\)')
_IN_BRACKETS = re.compile(r"<\s*+([^<>\s]*@[^<>\s@]++)\s*+>")
_BARE_ADDRESS = re.compile(r"(?<![^\s<>,;:])[^\s<>,;:@]++@[^\s<>,;:@]++")


def with_whole_headers(data: bytes) -> bytes:
    """For the library, one broken line would end the headers. Give such a line a name."""
    end = _END_OF_HEADERS.search(data, 0, _MOST_BYTES)
    starts = [each.start() for each in _MAIN_HEADER.finditer(data, 0, end.start() if end else 0)]
    if not starts:
        return data
    return _BROKEN_HEADER.sub(b"\nX-Broken: ", data[: starts[-1]]) + data[starts[-1] :]


def headers_of(message: Message) -> dict[str, Any]:
    charset = charset_of(message)
    fields: dict[str, Any] = {}
    for name, value in message.items()[:_MOST_HEADERS]:
        key = name.lower()
        if key in fields or key in _NO_HEADERS or "." in key:
            continue
        fields[key] = _header_text(value, charset)
        if key in _ADDRESS_HEADERS:
            fields |= _address_fields(key, value, charset)
    return fields


def _header_text(value: str, charset: str | None) -> str:
    """Decode its encoded words, and any bytes that should have been in such words."""
    data = value.encode("ascii", "surrogateescape")
    words: list[tuple[Any, str | None]] = [(data, None)]
    if "=?" in value:
        with suppress(HeaderParseError):
            words = email.header.decode_header(data.decode("latin-1"))
    texts = []
    for word, own_charset in words:
        word_bytes = word.encode("latin-1") if isinstance(word, str) else word
        is_plain = own_charset is None and word_bytes.isascii() and b"\x1b" not in word_bytes
        texts.append(decoded(word_bytes, None if is_plain else own_charset or charset))
    return " ".join("".join(texts).split())


def _address_fields(key: str, value: str, charset: str | None) -> Mapping[str, Any]:
    """Give `from.address`, `from.domain` and `from.name`. Several addresses give lists.

    `email.utils` gives up on `ann@example.com <ann@example.com>`, which is common. The name is
    decoded last, so that one which looks like an address cannot pass for it.
    """
    found = []
    for each in _NAME_OR_COMMENT.sub(" ", value).split(","):
        found += _IN_BRACKETS.findall(each) or _BARE_ADDRESS.findall(each)
    if key == "from":
        found = found[-1:]
    addresses = [_header_text(each, charset).lower() for each in found]
    domains = [each.rpartition("@")[2].rstrip(".") for each in addresses]
    name = value.rpartition("<")[0] if len(found) == 1 else ""
    return {
        f"{key}.address": _one_or_list(addresses),
        f"{key}.domain": _one_or_list(domains),
        f"{key}.name": _header_text(name, charset).strip('" ') or None,
    }


def _one_or_list(values: list[str]) -> str | list[str] | None:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1:
        return distinct
    return distinct[0] if distinct else None
