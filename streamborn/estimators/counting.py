"""What `born`, `hybrid` and `semantic` share."""

import warnings
from collections.abc import Hashable
from typing import Any

from pydantic import Field

from streamborn.engines.born.engine import Engine
from streamborn.engines.born.packing import Settings
from streamborn.estimators.base import StreamClassifier
from streamborn.estimators.plugin import BuiltInModel
from streamborn.estimators.targets import checked_weight
from streamborn.features.featurizer import Featurizer, Input
from streamborn.models.counting import CountingLearner
from streamborn.models.scored import predictions_of
from streamborn.plugins import Capability

# Enough to make the cost of a call vanish, and little enough that the bags stay in the cache.
_CHUNK_CHARACTERS = 1 << 18


class CountingModel(BuiltInModel):
    """A model that counts words by class."""

    adjustable = BuiltInModel.adjustable | {"half_life", "threads"}
    unsaved = frozenset({"threads"})

    # The bounds on a and b keep every power of a count within the range of a float.
    a: float = Field(default=0.5, gt=0, le=4)
    b: float = Field(default=1.0, ge=0, le=4)
    h: float = Field(default=1.0, ge=0)
    half_life: float | None = Field(default=None, ge=1, le=1e8)
    threads: int | None = Field(default=None, ge=1)

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        return super().capabilities() | {Capability.UNKNOWN}

    def engine_settings(self, hybrid: bool) -> Settings:
        return Settings(hybrid=hybrid, **{k: v for k, v in self if k in Settings._fields})

    def counting_learner(self, hybrid: bool) -> CountingLearner:
        featurizer = Featurizer(self.tokenizer, self.idf, _CHUNK_CHARACTERS)
        settings = self.engine_settings(hybrid)
        return CountingLearner(featurizer, Engine(settings), self.class_options(), settings)


class CountingClassifier(StreamClassifier):
    """A classifier that counts words by class."""

    _positional = ("a", "b", "h")
    _learner: CountingLearner

    def familiarity_one(self, x: Input) -> float | None:
        """Give the share of recent labelled documents that were less familiar than `x`.

        That is near 0 for a text of no class. It is None until there are labels enough to judge by.
        """
        return self.familiarity_many([x])[0]

    def familiarity_many(self, X: Any) -> list[float | None]:
        """Do the same for each of several documents."""
        return [each.familiarity for each in predictions_of(self._run(X)[1])]

    def forget_one(self, x: Input, y: Hashable, w: float = 1.0) -> None:
        """Take back the counts of `learn_one(x, y, w)`, or raise if the model cannot hold them.

        After decay or eviction it warns instead, and subtracts as much as a new document adds.
        """
        self._learner.subtract(self._chunk(x), self._classes_in(y), checked_weight(w), age=0)
        reason = self._learner.why_inexact()
        if reason:
            warnings.warn(f"The model forgets only approximately, since {reason}.", stacklevel=2)
