import re
from collections.abc import Mapping
from typing import Any

from streamborn.plugins import Codec, is_mail, read_mail
from streamborn_connectors.codecs.json import JsonCodec
from streamborn_connectors.codecs.utf8 import decode_text

_FAST_TEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class TextCodec(Codec):
    """A document that is all text, with no label. On the way out, a prediction's label alone."""

    def decode(self, data: bytes) -> Mapping[str, Any]:
        try:
            return {"text": decode_text(data)}
        except ValueError:
            if is_mail(data):  # which names its own encoding
                return read_mail(data)
            raise

    def encode(self, record: Mapping[str, Any]) -> bytes:
        labels = _labels_of(record)
        if labels is None:  # a reject needs its origin and reason
            return JsonCodec().encode(record)
        lines = (" ".join(label.splitlines()) for label in labels)
        return "\t".join(lines).encode(errors="backslashreplace")


class FastTextCodec(Codec):
    """A text, of which a word that begins with `__label__` is the label."""

    def decode(self, data: bytes) -> Mapping[str, Any]:
        text = decode_text(data)
        labels = list(dict.fromkeys(_FAST_TEXT_LABEL.findall(text)))
        label = labels if len(labels) > 1 else "".join(labels)
        return {"text": _FAST_TEXT_LABEL.sub("", text).strip(), "label": label}

    def encode(self, record: Mapping[str, Any]) -> bytes:
        labels = _labels_of(record)
        if labels is None:
            return JsonCodec().encode(record)
        words = ["__label__" + "_".join(label.split()) for label in labels]
        return " ".join(words + str(record.get("text", "")).split()).encode(
            errors="backslashreplace"
        )


def _labels_of(record: Mapping[str, Any]) -> list[str] | None:
    """A kept field can have either name too, but comes later."""
    key = next((key for key in record if key in ("label", "labels")), None)
    if key is None:
        return None
    return list(record[key]) if key == "labels" else list(filter(None, [record[key]]))
