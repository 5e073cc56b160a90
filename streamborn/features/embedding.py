"""From documents to unit vectors, through an encoder plugin."""

import hashlib
import json
import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field

from streamborn._errors import RecordError, SettingsError, StreambornError
from streamborn.documents.document import Document
from streamborn.documents.vectors import MAX_VECTOR_LENGTH, unit_vector
from streamborn.kernels.arrays import Array, Layout, check_layout
from streamborn.plugins import Batch, Encoder, LoadedEncoder
from streamborn.plugins.registry import resolve

_CACHED_VECTORS = 8192  # so that a label which comes a little late costs no second encoding
_GIVEN = "given"
_NEEDS_A_VECTOR = (
    "this model takes its documents' own vectors: name their field with --vector or "
    "fields.vector, or in Python pass a vector or a pair (text, vector)"
)
_OWN_ARRAYS = ("encoder_fingerprint", "vector_length")


class GivenVectors(Encoder):
    """Stands for the vectors that documents bring with them. `length` is by default the first's."""

    length: int | None = Field(default=None, ge=1, le=MAX_VECTOR_LENGTH)

    def load(self) -> LoadedEncoder:
        def encode(texts: Sequence[str]) -> Array:
            raise StreambornError("the encoder 'given' cannot encode a text")

        return LoadedEncoder(encode, _GIVEN, batch_size=1024)


@lru_cache(maxsize=2)
def load_encoder(settings: str) -> LoadedEncoder:
    """The models of one process share an encoder, which is named here by its settings as JSON."""
    return resolve(Encoder, json.loads(settings)).load()


def key_of(batch: Batch, d: int) -> int:
    """Give 63 bits by which a document can be found again."""
    content = batch.texts[d].encode(errors="surrogatepass")
    if batch.vectors:
        content += batch.vectors[d] or b""
    if batch.are_class_names:
        content += b"\xff"
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest()) >> 1


class Embedder:
    """One model's use of an encoder. It sees to it that all of that model's vectors are alike."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.is_given = isinstance(encoder, GivenVectors)
        self._stated_length = (encoder.length if isinstance(encoder, GivenVectors) else 0) or 0
        self.length = self._stated_length
        self._fingerprint = ""
        self.settled: dict[str, Any] = {}  # the options that were open until its first use
        self._loaded: LoadedEncoder | None = None
        self._cache: OrderedDict[int, Array] = OrderedDict()

    def settled_encoder(self) -> Encoder:
        return self.encoder.model_copy(update=self.settled)

    def load(self) -> LoadedEncoder:
        """This waits for the first use, so that a model can be inspected without its encoder."""
        loaded = self._loaded or load_encoder(self.settled_encoder().model_dump_json())
        if self._fingerprint not in ("", loaded.fingerprint):
            raise SettingsError(_why_refused(self._fingerprint, loaded.fingerprint))
        self._loaded = loaded
        self.settled |= loaded.settled
        return loaded

    def use(self, loaded: LoadedEncoder | None) -> None:
        """Encode with a stand-in or, given None, with its own encoder again."""
        self._loaded = loaded

    def check(self, batch: Batch) -> None:
        """Raise now whatever can be foreseen, so that no model learns half of a batch."""
        self.load()
        if not self.is_given:
            if batch.vectors:
                raise SettingsError('to use the vectors in a field, set the encoder to "given"')
            return
        if batch.texts and not (batch.vectors and all(batch.vectors)):
            raise RecordError(_NEEDS_A_VECTOR)
        lengths = [len(each or b"") // 4 for each in batch.vectors]
        for length in lengths:
            expected = self.length or lengths[0]
            if length != expected:
                raise RecordError(f"the vector has {length:,} numbers, and must have {expected:,}")

    def vectors(self, batch: Batch) -> Array:
        if self.is_given:
            given = [np.frombuffer(each or b"", "<f4") for each in batch.vectors]
            return self._unit_vectors(given, len(batch))
        cache = self._cache
        keys = [key_of(batch, d) for d in range(len(batch))]
        found = {key: cache[key] for key in keys if key in cache}
        new = {key: text for key, text in zip(keys, batch.texts, strict=True) if key not in found}
        if new:
            encoded = self._unit_vectors(self.load().encode(list(new.values())), len(new))
            found |= zip(new, map(np.array, encoded), strict=True)
            cache.update(found)
            while len(cache) > _CACHED_VECTORS:
                cache.popitem(last=False)
        return np.array([found[key] for key in keys])

    def _unit_vectors(self, rows: Any, count: int) -> Array:
        vectors = np.asarray(rows, np.float32)
        length = self.length or min(vectors.shape[-1], MAX_VECTOR_LENGTH)
        if vectors.shape != (count, length) or not np.isfinite(vectors).all():
            raise StreambornError(f"the encoder must give each text {length:,} finite numbers")
        self.length = length
        self._fingerprint = self.load().fingerprint
        norms = np.sqrt(np.square(vectors).sum(1, keepdims=True))
        return vectors / np.where(norms > 0, norms, np.float32(1))

    def snapshot(self) -> dict[str, Array]:
        arrays = np.frombuffer(self._fingerprint.encode(), np.uint8), np.array([self.length])
        return dict(zip(_OWN_ARRAYS, arrays, strict=True))

    def restore(self, snapshot: Mapping[str, Array]) -> dict[str, Array]:
        """Take this one's arrays out of a model's snapshot, and return the engine's."""
        fingerprint, length = (snapshot[name] for name in _OWN_ARRAYS)
        layout: Layout
        layout = {"fingerprint": (np.uint8, (fingerprint.size,)), "length": (np.int64, (1,))}
        check_layout({"fingerprint": fingerprint, "length": length}, layout)
        self._fingerprint = fingerprint.tobytes().decode()
        self.length = int(length[0]) or self._stated_length
        return {name: array for name, array in snapshot.items() if name not in _OWN_ARRAYS}


def natural_order(name: object) -> list[Any]:
    """Sort the names of coordinates so that e2 comes before e10."""
    parts = re.split(r"([0-9]+)", str(name))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def with_own_vector(document: Any) -> Document:
    """In Python, such a document may also be a bare vector, or a pair of a text and a vector."""
    if isinstance(document, Document):
        return document
    if isinstance(document, str):
        raise RecordError(_NEEDS_A_VECTOR)
    is_pair = isinstance(document, tuple) and len(document) == 2 and isinstance(document[0], str)
    text, values = document if is_pair else ("", document)
    if isinstance(values, Mapping):  # as River's transformers give
        values = [values[name] for name in sorted(values, key=natural_order)]
    return Document("", text, vector=unit_vector(values))


def _why_refused(learned: str, found: str) -> str:
    if learned == _GIVEN:
        return "this model learned from its documents' own vectors, and can take no encoder"
    if found == _GIVEN:
        return (
            "this model learned with an encoder, and can take no other vectors: drop --vector, or "
            "`vector` in [fields]"
        )
    return (
        "model.encoder: its weights or settings are not those that the model learned with (their "
        f"fingerprint is {found:.12}, and was {learned:.12}), so its vectors would mean nothing. "
        "Name the old encoder, or start a new model."
    )
