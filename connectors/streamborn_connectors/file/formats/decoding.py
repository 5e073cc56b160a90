"""From bytes to text. A file has one encoding, which is set or is guessed from its beginning."""

import codecs
import logging
from typing import NamedTuple

from streamborn.plugins import guess_encoding

_log = logging.getLogger(__name__)


def checked_encoding(name: str) -> str:
    try:
        name = codecs.lookup(name).name
        if is_wide(name) or b'a,"\n'.decode(name) == 'a,"\n':
            return name
    except (LookupError, UnicodeError):
        pass
    raise ValueError("must name an encoding of text, such as utf-8, utf-16, cp1252 or shift_jis")


def is_wide(encoding: str) -> bool:
    """In these, a line break is more than one byte."""
    return encoding.startswith(("utf-16", "utf-32"))


def encoding_of(sample: bytes, setting: str | None) -> str:
    if sample.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if setting and setting not in ("utf-16", "utf-32"):  # those leave the order of bytes open
        return setting
    return guess_encoding(sample)


def announce(name: str, encoding: str) -> None:
    _log.info("Reading %s as %s. If that is wrong, set `encoding` (--encoding).", name, encoding)


class Decoder(NamedTuple):
    """Decodes a record at a time, so that a damaged one costs only itself."""

    encoding: str

    def text(self, data: bytes) -> str:
        try:
            return data.decode(self.encoding)
        except UnicodeDecodeError as error:
            raise ValueError(
                f"not {self.encoding.upper()} text: byte {error.start + 1} is "
                f"0x{data[error.start]:02X}. If the file is in another encoding, set `encoding` "
                "(--encoding)"
            ) from None

    def utf_8(self, data: bytes) -> bytes:
        return self.text(data).encode(errors="surrogatepass")

    def sample_text(self, sample: bytes) -> str:
        """This is for guessing a file's layout, so it never fails."""
        return sample.decode(self.encoding, "replace")
