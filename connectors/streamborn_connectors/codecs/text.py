import re
from collections.abc import Mapping
from typing import Any

from streamborn.plugins import Codec
from streamborn_connectors.codecs.json import JsonCodec
from streamborn_connectors.codecs.utf8 import decode_text

_FAST_TEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class TextCodec(Codec):
    """A document that is all text, with no label. On the way out, a prediction's label alone."""

    def decode(self, data: bytes) -> Mapping[str, Any]:
        return {"text": decode_text(data)}

    def encode(self, record: Mapping[str, Any]) -> bytes:
        if "label" not in record:  # a reject is of no use without its origin and reason
            return JsonCodec().encode(record)
        return " ".join((record["label"] or "").splitlines()).encode(errors="backslashreplace")


class FastTextCodec(Codec):
    """A text, of which a word that begins with `__label__` is the label."""

    def decode(self, data: bytes) -> Mapping[str, Any]:
        text = decode_text(data)
        labels = list(dict.fromkeys(_FAST_TEXT_LABEL.findall(text)))
        label = labels if len(labels) > 1 else "".join(labels)
        return {"text": _FAST_TEXT_LABEL.sub("", text).strip(), "label": label}

    def encode(self, record: Mapping[str, Any]) -> bytes:
        if "label" not in record:
            return JsonCodec().encode(record)
        words = ["__label__" + "_".join(record["label"].split())] if record["label"] else []
        return " ".join(words + record.get("text", "").split()).encode(errors="backslashreplace")
