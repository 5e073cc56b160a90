"""What the Born and hybrid classifiers share."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar

from pydantic import Field

from streamborn._errors import RecordError
from streamborn._tasks import NO_CLASS
from streamborn.born.engine import Engine
from streamborn.born.packing import Settings
from streamborn.estimators.base import CommonOptions, StreamClassifier
from streamborn.estimators.labels import checked_weight, required_label
from streamborn.text.features import unspell
from streamborn.text.featurizer import Document


class CountingOptions(CommonOptions):
    # The bounds on a and b keep every power of a count within the range of a float.
    a: float = Field(default=0.5, gt=0, le=4)
    b: float = Field(default=1.0, ge=0, le=4)
    h: float = Field(default=1.0, ge=0)
    half_life: float | None = Field(default=None, ge=1, le=1e8)
    threads: int | None = Field(default=None, ge=1)


class CountingClassifier(StreamClassifier):
    _Options = CountingOptions
    # Enough to make the cost of a call vanish, and little enough that the bags stay in the cache.
    _chunk_characters = 1 << 18
    _hybrid: ClassVar[bool]
    _engine: Engine
    threads: int | None = None  # for pickles that are older than this option

    def __init__(
        self,
        a: float = 0.5,
        b: float = 1.0,
        h: float = 1.0,
        *,
        idf: bool | None = None,
        tokenizer: str | Mapping[str, Any] = "words",
        max_classes: int = 10_000,
        max_features: int | None = None,
        half_life: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.a, self.b, self.h = a, b, h
        self.idf, self.tokenizer, self.max_classes = idf, tokenizer, max_classes
        self.max_features, self.half_life, self.threads = max_features, half_life, threads
        super().__init__()

    def _new_engine(self, options: CountingOptions) -> Engine:
        wanted = {name: value for name, value in options if name in Settings._fields}
        return Engine(Settings(hybrid=self._hybrid, **wanted))

    def explain_one(self, x: Document, y: Hashable = None) -> list[tuple[Any, float]]:
        """List what each word of `x` adds to the class `y`, by default the predicted one."""
        chunk = self._featurizer.one(x)
        with self._lock:
            k = self._class_to_explain(chunk, y)
            words = [] if k == NO_CLASS else self._engine.explain(chunk, k)
        return [(unspell(spelling), weight) for spelling, weight in words]

    def top_features(self, y: Hashable, n: int = 10) -> list[tuple[Any, float]]:
        """List the `n` words with the largest Born weight for the class `y`."""
        with self._lock:
            words = self._engine.top_words(self._class_to_list(y, n), n)
        return [(unspell(spelling), weight) for spelling, weight in words]

    def forget_one(self, x: Document, y: Hashable, w: float = 1.0) -> None:
        """Take back the counts of `learn_one(x, y, w)`, or raise if the model cannot hold them.

        After decay or eviction it warns instead, and subtracts as much as a new document adds.
        """
        self._forget(x, y, w, age=0)
        if reason := self._engine.why_inexact():
            warnings.warn(f"The model forgets only approximately, since {reason}.", stacklevel=2)

    def _forget(self, x: Document, y: Hashable, w: float, age: int) -> None:
        chunk, label, weight = self._featurizer.one(x), required_label(y), checked_weight(w)
        if not (weight and chunk.bags.bounds[1]):
            return
        with self._lock:
            k = self._classes.number_of(label)
            if not self._engine.forget(chunk, k, weight, age):
                raise RecordError(
                    f"cannot forget a document that was not learned as {label!r} with w={weight:g}"
                )
            if self._engine.n_classes < len(self._classes.labels):
                self._classes = self._classes.without(k)
