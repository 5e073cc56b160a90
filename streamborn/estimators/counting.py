"""What the Born and hybrid classifiers share."""

import warnings
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from pydantic import Field

from streamborn._errors import RecordError
from streamborn.engines.born.engine import Engine
from streamborn.engines.born.packing import Settings
from streamborn.engines.tasks import NO_CLASS
from streamborn.estimators.base import CommonOptions, StreamClassifier
from streamborn.estimators.core import Core
from streamborn.estimators.explanations import Explanation
from streamborn.estimators.labels import checked_weight
from streamborn.features.featurizer import Featurizer, Input
from streamborn.features.mappings import unspell


class CountingOptions(CommonOptions):
    """The options that `born` and `hybrid` share."""

    # The bounds on a and b keep every power of a count within the range of a float.
    a: float = Field(default=0.5, gt=0, le=4)
    b: float = Field(default=1.0, ge=0, le=4)
    h: float = Field(default=1.0, ge=0)
    half_life: float | None = Field(default=None, ge=1, le=1e8)
    threads: int | None = Field(default=None, ge=1)


@dataclass(eq=False, repr=False)
class CountingClassifier(StreamClassifier):
    """A classifier that counts words by class."""

    _Options = CountingOptions
    # Enough to make the cost of a call vanish, and little enough that the bags stay in the cache.
    _chunk_characters = 1 << 18
    _hybrid: ClassVar[bool]
    _core: Core[Engine] = field(init=False)

    a: float = 0.5
    b: float = 1.0
    h: float = 1.0
    _: KW_ONLY
    max_features: int | None = None
    half_life: float | None = None
    threads: int | None = None

    def _new_engine(self, options: CountingOptions, featurizer: Featurizer) -> Engine:
        wanted = {name: value for name, value in options if name in Settings._fields}
        return Engine(Settings(hybrid=self._hybrid, **wanted))

    def explain_one(self, x: Input, y: Hashable = None) -> list[tuple[Any, float]]:
        """List what each word of `x` adds to the class `y`, by default the predicted one."""
        with (core := self._core).lock:
            k = core.class_to_explain(chunk := core.featurizer.one(x), y)
            words = [] if k == NO_CLASS else core.engine.explain(chunk, k)
        return Explanation((unspell(spelling), weight) for spelling, weight in words)

    def top_features(self, y: Hashable, n: int = 10) -> list[tuple[Any, float]]:
        """List the `n` words with the largest Born weight for the class `y`."""
        with (core := self._core).lock:
            words = core.engine.top_words(core.class_to_list(y, n), n)
        return Explanation((unspell(spelling), weight) for spelling, weight in words)

    def forget_one(self, x: Input, y: Hashable, w: float = 1.0) -> None:
        """Take back the counts of `learn_one(x, y, w)`, or raise if the model cannot hold them.

        After decay or eviction it warns instead, and subtracts as much as a new document adds.
        """
        subtract(self._core, x, y, w, age=0)
        if reason := self._core.engine.why_inexact():
            warnings.warn(f"The model forgets only approximately, since {reason}.", stacklevel=2)


def subtract(core: Core[Engine], x: Input, y: Hashable, w: float, age: int) -> None:
    """Take back the counts of a document that was learned `age` documents ago."""
    chunk, labels, weight = core.featurizer.one(x), core.labels_of(y), checked_weight(w)
    if not (weight and chunk.bags.bounds[1]):
        return
    with core.lock:
        for label in sorted(labels, key=core.classes.number_of):  # which refuses an unknown one
            if not core.engine.forget(chunk, k := core.classes.number_of(label), weight, age):
                raise RecordError(
                    f"cannot forget a document that was not learned as {label!r} with w={weight:g}"
                )
            if core.engine.n_classes < len(core.classes.labels):
                core.classes = core.classes.without(k)
