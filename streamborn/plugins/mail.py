"""The one reader of mail, whether it comes as a file, from a mailbox, in a field or in a request.

It refuses nothing, since the mails that break the rules are mostly the spam that needs a verdict.
"""

import codecs
import email.header
import email.parser
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.errors import HeaderParseError
from email.message import Message
from email.policy import Compat32
from typing import Any, NamedTuple

from streamborn.plugins.charsets import guess_encoding
from streamborn.plugins.markup import has_markup, text_of_html, within_limits

LONGEST_MAIL = 2 << 20  # bytes; the body comes before the attachments

_LONGEST_HEADER = 2000  # the library's time grows with the square of that
_MOST_HEADERS = 200
_MOST_PARTS = 200
_DEEPEST_PART = 12
_SAMPLE_BYTES = 1 << 16
_NO_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")  # but Python has them
_ADDRESS_HEADERS = ("from", "to", "cc", "bcc", "sender", "reply-to", "return-path", "delivered-to")
# No header may stand in for these fields, or its sender could teach the model.
_NO_HEADERS = ("text", "body", "label", "labels", "id", "by", "mailbox", "file")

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
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
_MAIN_HEADER = re.compile(rb"\n(?:from|to|subject|content-[\w-]+):", re.I)
_BROKEN_HEADER = re.compile(rb"\n(?![!-9;-~]++:|[ \t])")
_SPLITS_WORDS = re.compile(r'delsp="?yes', re.I)  # a line that ends in a space then goes on
_NEWS = re.compile(r"^(?:lines|newsgroups|organization|nntp-posting-host):", re.I | re.M)
_RECIPIENT = re.compile(r"^(?:to|received|delivered-to):", re.I | re.M)
_NAME_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"(?!@)|\([^()]*+\)')
_IN_BRACKETS = re.compile(r"<\s*+([^<>\s]*@[^<>\s@]++)\s*+>")
_BARE_ADDRESS = re.compile(r"(?<![^\s<>,;:])[^\s<>,;:@]++@[^\s<>,;:@]++")


class MailPart(NamedTuple):
    """A text in a mail's body, as the sender wrote it."""

    content: str
    is_html: bool = False

    def text(self) -> str:
        return text_of_html(self.content) if self.is_html else self.content


class Mail(dict[str, Any]):
    """A mail as a record. Its fields are `text`, `subject`, `body` and its headers.

    Cleaning needs the `parts` too, since only their HTML tells a quotation from the rest.
    """

    subject = ""
    headers: frozenset[str] = frozenset()  # the fields that its sender could set
    parts: tuple[MailPart, ...] = ()
    text_key = "text"  # or the field that held the mail


class _Policy(Compat32):
    """Gives the start of each header as it was sent, and leaves it unparsed."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:_LONGEST_HEADER].strip()


class _Part(Message):
    """The library searches each line for the boundaries of all the parts around it."""

    depth = 0

    def attach(self, payload: Any) -> None:
        if self.depth >= _DEEPEST_PART:
            raise RecursionError("its parts are nested too deep")
        payload.depth = self.depth + 1
        super().attach(payload)


_PARSER = email.parser.BytesParser(_Part, policy=_Policy())


def is_mail(data: bytes | str) -> bool:
    """Tell a whole mail from other texts, such as a form that begins with "From:" and "Problem:".

    It begins with headers, which have an address or a MIME type. Either one of them is a header
    that only mail has, or all are usual in mail and an empty line follows them. A news article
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


def read_mail(data: bytes | str) -> Mail:
    """A header is a field under its name in lower case. If it is repeated, the first counts."""
    if isinstance(data, str):
        data = _as_bytes(data[:LONGEST_MAIL])
    data = _with_whole_headers(data[:LONGEST_MAIL].removeprefix(codecs.BOM_UTF8).lstrip())
    try:
        message = _PARSER.parsebytes(data)
        parts = _parts_of(message)
    except (RecursionError, ValueError, TypeError):  # too deep, or with a garbled boundary
        message = _PARSER.parsebytes(data, headersonly=True)
        parts = [_part(message)]
    parts = _within_limits(parts[:_MOST_PARTS])
    headers = _headers_of(message)
    subject = headers.get("subject", "")
    body = "\n".join(each.text() for each in parts).strip()
    mail = Mail(text=f"{subject}\n{body}".strip(), subject=subject, body=body)
    mail.update(headers)
    mail.subject = subject
    mail.headers = frozenset(headers)
    mail.parts = tuple(parts)
    return mail


def _as_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _with_whole_headers(data: bytes) -> bytes:
    """For the library, one broken line would end the headers. Give such a line a name."""
    end = _END_OF_HEADERS.search(data, 0, _SAMPLE_BYTES)
    starts = [each.start() for each in _MAIN_HEADER.finditer(data, 0, end.start() if end else 0)]
    if not starts:
        return data
    return _BROKEN_HEADER.sub(b"\nX-Broken: ", data[: starts[-1]]) + data[starts[-1] :]


def _parts_of(message: Message) -> list[MailPart]:
    """Leave out attachments. Of a text that comes in several forms, take the plainest."""
    if not message.is_multipart():
        is_attached = message.get_content_disposition() == "attachment"
        # A multipart whose boundary is wrong comes as one text.
        kinds = ("text/plain", "text/html", "text/enriched", "multipart/")
        if is_attached or not message.get_content_type().startswith(kinds):
            return []
        part = _part(message)
        return [part] if part.content.strip() else []
    inner: Any = message.get_payload()
    children = list(filter(None, map(_parts_of, inner[:_MOST_PARTS])))
    if message.get_content_subtype() == "alternative" and children:
        return min(children, key=lambda parts: parts[0].is_html)
    return [part for parts in children for part in parts]


def _part(message: Message) -> MailPart:
    data: Any = message.get_payload(decode=True)
    content = _decoded(data or b"", _charset_of(message)).replace("\r\n", "\n")
    if "content-type" not in message:
        return MailPart(content, is_html=has_markup(content))
    if message.get_content_type().startswith("text/html"):
        return MailPart(content, is_html=True)
    if _SPLITS_WORDS.search(message["content-type"]):
        content = content.replace(" \n", "")
    return MailPart(content)


def _within_limits(parts: list[MailPart]) -> list[MailPart]:
    pages = sum(each.is_html for each in parts)
    return [
        each._replace(content=within_limits(each.content, pages)) if each.is_html else each
        for each in parts
    ]


def _charset_of(message: Message) -> str | None:
    with suppress(ValueError, TypeError):
        return message.get_content_charset()
    return None


def _decoded(data: bytes, charset: str | None) -> str:
    """Mails often name the wrong charset, or none. Bytes that are valid UTF-8 are hardly another.

    That also holds for a mail in a field, which someone has decoded already.
    """
    if not data.isascii():
        with suppress(UnicodeError):
            return data.decode()
    with suppress(LookupError, ValueError):
        encoding = codecs.lookup(charset or "ascii").name
        if encoding == "iso8859-1":  # mail programs send the curly quotes of Windows under it
            encoding = "cp1252"
        if encoding not in _NO_CHARSETS:
            return data.decode(encoding).encode(errors="replace").decode()  # UTF-7 has surrogates
    return data.decode(guess_encoding(data[:_SAMPLE_BYTES]), errors="replace")


def _headers_of(message: Message) -> dict[str, Any]:
    charset = _charset_of(message)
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
        texts.append(_decoded(word_bytes, None if is_plain else own_charset or charset))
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
