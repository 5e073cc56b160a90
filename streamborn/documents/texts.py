"""From a record's text fields to a document's text: joined, cleaned, or read as a whole mail."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamborn.documents.fields import Fields, as_text
from streamborn.documents.rich_text import is_rich_text
from streamborn.plugins import field_key
from streamborn.plugins.mail import Mail, is_mail, read_mail
from streamborn.plugins.markup import text_of_html

_PLAIN_HEADERS = ("from", "to", "newsgroups", "keywords")


def with_mail(record: Mapping[str, Any], keys: Sequence[str]) -> Mail | None:
    """If one of these fields holds a whole mail, put its text there, and add its headers.

    The record's own fields outrank those.
    """
    for key in keys:
        value = record[key]
        if isinstance(value, str) and is_mail(value):
            break
    else:
        return None
    mail = read_mail(value)
    text = mail.pop("text")
    for name in record:
        mail.pop(field_key(name), None)
    mail.headers = mail.headers.intersection(mail)
    mail.update(record)
    mail[key] = text
    mail.text_key = key
    return mail


def drop_forged_fields(mail: Mail, fields: Fields) -> None:
    """Anyone can send a header such as `Queue` or `Status`, which a job may take for its label.

    So a header is the label or the id only if the job must mean it, as with `X-Gmail-Labels`.
    """
    for name in map(field_key, (fields.label, fields.id)):
        is_unmistakable = "-" in name or "." in name or name in _PLAIN_HEADERS
        if name in mail.headers and not is_unmistakable:
            mail.pop(name, None)


def text_of_fields(record: Mapping[str, Any], keys: Sequence[str], clean: Sequence[str]) -> str:
    return "\n".join(_text_of_field(record, key, clean) for key in keys)


def _text_of_field(record: Mapping[str, Any], key: str, clean: Sequence[str]) -> str:
    if not (isinstance(record, Mail) and key in (record.text_key, "body")):
        return cleaned(_joined(record[key], key), clean)
    if "email" not in clean:
        return _joined(record[key], key)
    from streamborn.documents.cleaning import text_of_parts

    subject = record.subject if key == record.text_key else ""
    return text_of_parts(subject, record.parts)


def cleaned(text: str, kinds: Sequence[str]) -> str:
    """A mail's cleaning includes that of its HTML."""
    if "email" in kinds:
        from streamborn.documents.cleaning import text_of_mail  # which is slow to import

        return text_of_mail(text)
    return text_of_html(text) if kinds else text


def _joined(value: Any, key: str) -> str:
    """A column that the header repeats gives a list, as do some exports of comments."""
    if isinstance(value, list) and any(map(_is_text, value or [None])):
        return "\n".join(as_text(each, key) for each in value)
    return as_text(value, key)


def _is_text(value: Any) -> bool:
    return isinstance(value, str | None) or is_rich_text(value)
