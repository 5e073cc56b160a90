"""Which encoding a file is in: the one that is set or marked, else UTF-8, else Windows-1252."""

import codecs
import logging
import re

_WIDE_STARTS = {
    "utf-32-le": rb"\xff\xfe\0\0",
    "utf-32-be": rb"\0\0\xfe\xff",
    "utf-16-le": rb"\xff\xfe(?s:.{0,400}?)\0|(?:[^\0]\0){4}",  # a delimiter or a space has a NUL
    "utf-16-be": rb"\xfe\xff(?s:.{0,400}?)\0|(?:\0[^\0]){4}",
}
# Nearly any byte is a character in Windows-1252, but its languages seldom have three such in a row.
_RUN = re.compile(rb"[^\0-\x7f\x85\x93\x94\xa0]{3,}")  # but for dots, quotes and spaces
_UNUSED = re.compile(rb"[\x81\x8d\x8f\x90\x9d\xff]")
_log = logging.getLogger(__name__)


def checked_encoding(name: str) -> str:
    try:
        name = codecs.lookup(name).name
        if name.startswith(("utf-16", "utf-32")) or b'a,"\n'.decode(name) == 'a,"\n':
            return name
    except (LookupError, UnicodeError):
        pass
    raise ValueError("must name an encoding of text, such as utf-8, utf-16, cp1252 or shift_jis")


def wide_encoding(sample: bytes, setting: str | None) -> str | None:
    """Name the file's encoding if it is one in which a line break is more than one byte."""
    if setting and not setting.startswith(("utf-16", "utf-32")):
        return None
    if setting in _WIDE_STARTS:
        return setting
    found = next((name for name, start in _WIDE_STARTS.items() if re.match(start, sample)), None)
    if found or not setting or sample.startswith(codecs.BOM_UTF8):
        return found
    return f"{setting}-{'be' if sample.startswith(codecs.BOM_UTF16_BE) else 'le'}"


class Decoder:
    """Decodes a record at a time, so that a damaged one costs only itself."""

    def __init__(self, name: str | None, sample: bytes, setting: str | None) -> None:
        self._name, self._sample = name, sample
        self._encoding = "utf-8" if sample.startswith(codecs.BOM_UTF8) else setting
        self._is_western: bool | None = None

    def text(self, data: bytes) -> str:
        try:
            return data.decode(self._encoding or "utf-8")
        except UnicodeDecodeError as error:
            if self._encoding or not self._is_windows_1252(data):
                raise ValueError(
                    f"not {(self._encoding or 'utf-8').upper()} text: byte {error.start + 1} is "
                    f"0x{data[error.start]:02X}. If that is no damage, set `encoding` (--encoding)"
                ) from None
        if self._name:
            _log.info("Reading %s as Windows-1252. If that is wrong, set `encoding`.", self._name)
            self._name = None  # once is enough
        return data.decode("cp1252")

    def utf_8(self, data: bytes) -> bytes:
        if data.isascii() and not self._encoding:
            return data
        return self.text(data).encode(errors="surrogatepass")

    def sample_text(self, sample: bytes) -> str:
        """For guessing only, so it never fails."""
        is_western = not self._encoding and self._is_windows_1252(sample)
        return sample.decode(self._encoding or ("cp1252" if is_western else "utf-8"), "replace")

    def _is_windows_1252(self, data: bytes) -> bool:
        if self._is_western is None:
            self._is_western = self._sample.isascii() or _looks_western(self._sample)
        return self._is_western and _looks_western(data) and not _UNUSED.search(data)


def _looks_western(data: bytes) -> bool:
    """Most of the bytes beyond ASCII must be neither valid UTF-8 nor part of a run."""
    plain = len(data.decode("ascii", "ignore"))
    in_utf_8 = len(data.decode(errors="ignore").encode()) - plain
    in_runs = sum(map(len, _RUN.findall(data)))
    return in_utf_8 + in_runs < (len(data) - plain) / 2
