"""The one reader of mail, whether it comes as a file, from a mailbox, in a field or in a request.

It refuses nothing, since the mails that break the rules are mostly the spam that needs a verdict.
"""

import codecs
import email.parser
import re
from email.message import Message
from email.policy import Compat32
from typing import Any

from streamborn.plugins.mail.body import MailPart, parts_of, shortened, text_part
from streamborn.plugins.mail.headers import headers_of, with_whole_headers
from streamborn.plugins.mail.recognition import has_mail, is_mail

__all__ = ["LONGEST_MAIL", "Mail", "MailPart", "has_mail", "is_mail", "read_mail"]

LONGEST_MAIL = 2 << 20  # bytes; the body comes before the attachments
_LONGEST_HEADER = 2000  # the library's time grows with the square of that
_DEEPEST_PART = 12
_FOOTER = re.compile(r"\n(?:--|__|\r?\n\S++ \S)")  # a rule, or words after an empty line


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
    """What the parser makes of a mail, and of each of its parts."""

    depth = 0

    def set_payload(self, payload: Any, charset: Any = None) -> None:
        """Mailing lists add a plain footer to a body in base64, which would garble that."""
        if self.get("content-transfer-encoding", "").lower() == "base64":
            payload = _FOOTER.split(payload, maxsplit=1)[0]
        super().set_payload(payload, charset)

    def attach(self, payload: Any) -> None:
        """The library searches each line for the boundaries of all the parts around it."""
        if self.depth >= _DEEPEST_PART:
            raise RecursionError("its parts are nested too deep")
        payload.depth = self.depth + 1
        super().attach(payload)


_PARSER = email.parser.BytesParser(_Part, policy=_Policy())


def read_mail(data: bytes | str) -> Mail:
    """A header is a field under its name in lower case. If it is repeated, the first counts."""
    if isinstance(data, str):
        data = _as_bytes(data[:LONGEST_MAIL])
    data = with_whole_headers(data[:LONGEST_MAIL].removeprefix(codecs.BOM_UTF8).lstrip())
    try:
        message = _PARSER.parsebytes(data)
        parts = parts_of(message)
    except (RecursionError, ValueError, TypeError):  # too deep, or with a garbled boundary
        message = _PARSER.parsebytes(data, headersonly=True)
        parts = [text_part(message)]
    parts = shortened(parts)
    headers = headers_of(message)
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
