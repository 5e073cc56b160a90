"""Tells a whole mail from any other text, by the headers that it begins with."""

import codecs
import re
from collections.abc import Iterable

_SAMPLE_BYTES = 1 << 16
_REST = r":.*+\n(?:[ \t].*+\n)*+"  # of a header, after its name
_ONLY_IN_MAIL = (
    "received|return-path|delivered-to|message-id|mime-version|content-transfer-encoding"
)
_USUAL = (
    r"from|to|cc|bcc|subject|date|sender|references|organization|importance|precedence"
    r"|[a-z]++(?:-[a-z\d]++)++"
)
_HEADERS = re.compile(
    rf"(?:From .*+\n)?(?:(?:[!-9;-~]++{_REST})*?(?ai:{_ONLY_IN_MAIL}){_REST}(?:[!-9;-~]++{_REST})*+"
    rf"|(?:(?ai:{_USUAL}){_REST}){{2,}}+\r?\n)"
)
_ADDRESS_OR_MIME = re.compile(
    r"^(?:(?:from|to|return-path):(?:.|\n[ \t]){0,1000}@|message-id: *<"
    r"|mime-version:|content-transfer-encoding:)",
    re.I | re.M,
)
_NEWS = re.compile(r"^(?:lines|newsgroups|organization|nntp-posting-host):", re.I | re.M)
_RECIPIENT = re.compile(r"^(?:to|received|delivered-to):", re.I | re.M)


def is_mail(data: bytes | str) -> bool:
    """Tell a whole mail from other texts, such as a form that begins with "From:" and "Problem:".

    It begins with headers that have an address, a message id or a MIME version. Either one of them
    is found only in mail, or all are usual in mail and an empty line follows them. A news article
    is no mail, since its headers, such as Organization and Keywords, are part of what it says.
    """
    if isinstance(data, bytes):
        data = data[:_SAMPLE_BYTES].removeprefix(codecs.BOM_UTF8).decode("latin-1")
    headers = _HEADERS.match(data) if "\n" in data else None
    if not (headers and _ADDRESS_OR_MIME.search(headers[0])):
        return False
    return bool(_RECIPIENT.search(headers[0]) or not _NEWS.search(headers[0]))


def has_mail(texts: Iterable[object]) -> bool:
    """Tell quickly whether any of many texts is a mail."""
    with_lines = [each for each in texts if type(each) is str and "\n" in each]
    return any(map(is_mail, filter(_HEADERS.match, with_lines)))
