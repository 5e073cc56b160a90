"""The one guess at the encoding of bytes, for files and for mails."""

import codecs
from functools import lru_cache


@lru_cache(maxsize=4)  # a file is opened several times
def guess_encoding(sample: bytes) -> str:
    """Give Python's name for the encoding that chardet finds."""
    if _is_mostly_utf_8(sample):
        return "utf-8"
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, prefer_superset=True)
    return codecs.lookup(found["encoding"] or "utf-8").name


def _is_mostly_utf_8(sample: bytes) -> bool:
    """For one damaged byte, chardet would have every other letter of a UTF-8 file misread."""
    text = sample.decode(errors="ignore")
    valid_bytes = len(text.encode())
    return b"\0" not in sample and valid_bytes - len(text) >= len(sample) - valid_bytes
