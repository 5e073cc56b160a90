"""The texts in a mail's body that a person would read."""

import re
from email.message import Message
from typing import Any, NamedTuple

from streamborn.plugins.mail.decoding import charset_of, decoded
from streamborn.plugins.markup import has_markup, text_of_html, within_limits

_MOST_PARTS = 200
_SPLITS_WORDS = re.compile(r'delsp="?yes', re.I)  # a line that ends in a space then goes on


class MailPart(NamedTuple):
    """A text in a mail's body, as the sender wrote it."""

    content: str
    is_html: bool = False

    def text(self) -> str:
        return text_of_html(self.content) if self.is_html else self.content


def parts_of(message: Message) -> list[MailPart]:
    """Leave out attachments. Of a text that comes in several forms, take the plainest."""
    if not message.is_multipart():
        is_attached = message.get_content_disposition() == "attachment"
        # A multipart whose boundary is wrong comes as one text.
        kinds = ("text/plain", "text/html", "text/enriched", "multipart/")
        if is_attached or not message.get_content_type().startswith(kinds):
            return []
        part = text_part(message)
        return [part] if part.content.strip() else []
    inner: Any = message.get_payload()
    children = list(filter(None, map(parts_of, inner[:_MOST_PARTS])))
    if message.get_content_subtype() == "alternative" and children:
        return min(children, key=lambda parts: parts[0].is_html)
    return [part for parts in children for part in parts]


def text_part(message: Message) -> MailPart:
    data: Any = message.get_payload(decode=True)
    content = decoded(data or b"", charset_of(message)).replace("\r\n", "\n")
    if "content-type" not in message:
        return MailPart(content, is_html=has_markup(content))
    if message.get_content_type().startswith("text/html"):
        return MailPart(content, is_html=True)
    if _SPLITS_WORDS.search(message["content-type"]):
        content = content.replace(" \n", "")
    return MailPart(content)


def shortened(parts: list[MailPart]) -> list[MailPart]:
    parts = parts[:_MOST_PARTS]
    pages = sum(each.is_html for each in parts)
    return [
        each._replace(content=within_limits(each.content, pages)) if each.is_html else each
        for each in parts
    ]
