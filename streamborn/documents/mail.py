"""`clean = "email"`: what the sender wrote, with no greeting, signature or quoted reply."""

import email
import email.policy
import re
from email.headerregistry import HeaderRegistry
from typing import Any

import quotequail

from streamborn.documents.courtesies import without_courtesies
from streamborn.documents.markup import has_markup, text_of_html

_MOST_CHARACTERS = 20_000  # of a body; what is new in a mail is at its top
_LONGEST_MESSAGE = 500_000  # with its headers; the body comes before the attachments
_MOST_FORWARDS = 3
_SIGNATURES = ".gmail_signature, .moz-signature, #Signature, #ms-outlook-mobile-signature"
_QUOTES = "blockquote, .gmail_quote, .yahoo_quoted, .protonmail_quote, .moz-cite-prefix"

_HEADERS = re.compile(r"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*){2,}\n")
_SENDER = re.compile(r"^(?:from:.*@|content-type:)", re.I | re.M)
_REPLY_SUBJECT = re.compile(r"\s*(?:re|aw|sv|antw)\s*:", re.I)
_FORWARD = re.compile(r"forwarded message|weitergeleitete|message (?:transféré|réexpédié)", re.I)
_LONG_LINE = re.compile(r"(.{300}\S{0,100})(?=.)")  # quotequail's patterns are slow on those


class _ShortHeaders(HeaderRegistry):
    """The time that the library takes over a header grows with the square of its length."""

    def __call__(self, name: str, value: Any) -> Any:
        return super().__call__(name, value[: 1000 if name.lower() == "subject" else 300])


_POLICY = email.policy.default.clone(header_factory=_ShortHeaders())


def is_mail(text: str) -> bool:
    """Tell whether cleaning would drop whole lines, and not only tags."""
    plain = text_of_html(text) if has_markup(text) else text
    return len(text_of_mail(text).split()) < len(plain.split())


def text_of_mail(text: str) -> str:
    """Take a body in plain text or HTML, or a whole message with its headers."""
    subject, body = _subject_and_body(text.replace("\r\n", "\n"))
    if has_markup(body):
        own = "" if _FORWARD.search(body) else text_of_html(body, f"{_SIGNATURES}, {_QUOTES}")
        body = own or text_of_html(body, _SIGNATURES)
    body = _LONG_LINE.sub("\\1\n", body[:_MOST_CHARACTERS])
    return f"{subject}\n{_own_words(body, _MOST_FORWARDS) or body}".strip()


def _subject_and_body(text: str) -> tuple[str, str]:
    """A reply's subject is a quotation too."""
    headers = _HEADERS.match(text)
    if not (headers and _SENDER.search(headers[0])):
        return "", text
    try:
        message = email.message_from_bytes(
            text[:_LONGEST_MESSAGE].encode(errors="replace"), policy=_POLICY
        )
        subject = str(message["subject"] or "")
        part = message.get_body(("plain", "html"))
        if part and not part.get_content_charset():
            part.set_param("charset", "utf-8")
        body = part.get_content().replace("\r\n", "\n") if part else ""
    except Exception as error:  # the library has no one error for a broken message
        raise ValueError(f"it is a mail that cannot be decoded: {error}") from None
    return "" if _REPLY_SUBJECT.match(subject) else subject, body


def _own_words(body: str, forwards: int) -> str:
    """A mail that was forwarded, or quoted with no word of comment, is the message itself."""
    parts = quotequail.unwrap(body) or {"text_top": body}
    is_forward = parts.get("type") == "forward" and _FORWARD.search(body)
    texts = [without_courtesies(parts.get(place, "")) for place in ("text_top", "text_bottom")]
    if (is_forward or not any(texts)) and forwards and "text" in parts:
        texts.append(_own_words(parts["text"], forwards - 1))
    return "\n".join(filter(None, texts))
