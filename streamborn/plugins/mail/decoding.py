"""From the bytes of a mail's part or header to text."""

import codecs
from contextlib import suppress
from email.message import Message

from streamborn.plugins.charsets import guess_encoding

_SAMPLE_BYTES = 1 << 16
_NO_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")  # but Python has them


def charset_of(message: Message) -> str | None:
    with suppress(ValueError, TypeError):
        return message.get_content_charset()
    return None


def decoded(data: bytes, charset: str | None) -> str:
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
