"""The text of a file that is one document: a mail, a web page, or plain text."""

import email
import email.header
import re
from collections.abc import Callable
from email.errors import MessageError
from email.message import Message
from typing import Any

from streamborn_connectors.file.formats.catalog import suffix_of

PAGE_SUFFIXES = (".htm", ".html", ".xhtml")
_MIME_HEADER = re.compile(
    rb"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+){0,200}?"
    rb"(?:mime-version|content-transfer-encoding):",
    re.IGNORECASE,
)
_LONGEST_MAIL = 2 << 20  # the body comes before the attachments
_LONGEST_SUBJECT = 2000
_MOST_TAGS = 20_000  # the parser's time grows with the square of their nesting


def is_mail(name: str, data: bytes) -> bool:
    """Mail folders and corpora often give their files no suffix."""
    return suffix_of(name) == ".eml" or bool(_MIME_HEADER.match(data))


def text_of(name: str, data: bytes, decode: Callable[[bytes], str]) -> str:
    if is_mail(name, data):
        try:
            return _text_of_mail(
                email.message_from_bytes(data[:_LONGEST_MAIL].removeprefix(b"\xef\xbb\xbf")), decode
            )
        except (MessageError, RecursionError) as error:
            raise ValueError(f"it is a mail that cannot be decoded: {error}") from None
    text = decode(data).removeprefix("\ufeff")
    return _text_of_page(text) if suffix_of(name) in PAGE_SUFFIXES else text


def _text_of_mail(mail: Message, decode: Callable[[bytes], str]) -> str:
    def as_text(data: Any, charset: str | None) -> str:
        try:
            return data if isinstance(data, str) else str(data, charset or "ascii")
        except (LookupError, ValueError):  # mails often name the wrong one, or none
            return decode(bytes(data))

    subject = mail.get("subject", "")
    words = email.header.decode_header(
        subject[:_LONGEST_SUBJECT] if isinstance(subject, str) else subject
    )
    texts = ["".join(as_text(*each) for each in words)]
    parts = [each for each in mail.walk() if each.get_content_disposition() != "attachment"]
    for kind, read in (("text/plain", str), ("text/html", _text_of_page)):
        bodies = (each for each in parts if each.get_content_type() == kind)
        texts += [
            read(as_text(e.get_payload(decode=True) or b"", e.get_content_charset()))
            for e in bodies
        ]
        if any(map(str.strip, texts[1:])):
            break
    return "\n".join(texts).strip()


def _text_of_page(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    if html.count("<") > 2 * _MOST_TAGS:
        raise ValueError(f"it has more than {_MOST_TAGS:,} tags")
    page = LexborHTMLParser(html)
    page.strip_tags(["script", "style", "template"])
    return page.text(separator=" ")
