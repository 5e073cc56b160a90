"""From bytes to text: in the encoding that is set, else in UTF-8, else in what chardet finds."""

import codecs
import logging
from functools import lru_cache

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


@lru_cache(maxsize=4)  # a file is opened several times
def encoding_of(sample: bytes, setting: str | None) -> str:
    if sample.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if setting and setting not in ("utf-16", "utf-32"):  # those leave the order of bytes open
        return setting
    # One damaged record would make chardet call all of a UTF-8 file something else.
    text = sample.decode(errors="ignore")
    if b"\0" not in sample and len(text.encode()) - len(text) >= len(sample) - len(text.encode()):
        return f"{setting}-le" if setting else "utf-8"
    import chardet

    found = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    encoding = codecs.lookup(found["encoding"] or "utf-8").name
    return f"{setting}-le" if setting and not is_wide(encoding) else encoding


def announce(name: str, encoding: str) -> None:
    shown = encoding.replace("cp125", "windows-125").capitalize().replace("Utf", "UTF")
    _log.info("Reading %s as %s. If that is wrong, set `encoding`.", name, shown)


class Decoder:
    """Decodes a record at a time, so that a damaged one costs only itself."""

    def __init__(self, name: str, sample: bytes, setting: str | None, said: set[str]) -> None:
        """`said` has the encodings that need no announcement."""
        self._name = name
        self._sample = sample
        self._said = said
        self._setting = "utf-8" if sample.startswith(codecs.BOM_UTF8) else setting

    def text(self, data: bytes) -> str:
        try:
            return data.decode(self._setting or "utf-8")
        except UnicodeDecodeError:
            encoding = encoding_of(data if self._sample.isascii() else self._sample, self._setting)
        try:
            encoding = "utf-8" if is_wide(encoding) else encoding
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            raise ValueError(
                f"not {encoding.upper()} text: byte {error.start + 1} is "
                f"0x{data[error.start]:02X}. If that is no damage, set `encoding` (--encoding)"
            ) from None
        self.note(encoding)
        return text

    def note(self, encoding: str) -> None:
        if encoding not in self._said:
            self._said.add(encoding)
            announce(self._name, encoding)

    def utf_8(self, data: bytes) -> bytes:
        if data.isascii() and not self._setting:
            return data
        return self.text(data).encode(errors="surrogatepass")

    def sample_text(self, sample: bytes) -> str:
        """For guessing only, so it never fails."""
        encoding = encoding_of(self._sample, self._setting)
        return sample.decode("utf-8" if is_wide(encoding) else encoding, "replace")
