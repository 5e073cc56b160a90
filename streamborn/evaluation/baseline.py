"""The baseline that `evaluate` compares with."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from streamborn.plugins import Batch, Capability, Learner, Model
from streamborn.plugins.model import EstimatorAdapter


class NaiveBayes(Model):
    """River's `BagOfWords | MultinomialNB`. Only a pickle could store it, so it is no plugin."""

    alpha: float = Field(default=1.0, gt=0)

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        return frozenset({Capability.COLUMNS})

    def learner(self, estimator: Any) -> Learner:
        return _WithColumns(self, estimator)

    def build(self) -> Any:
        from river import compose, feature_extraction, naive_bayes  # these are slow to import

        words: Any = feature_extraction.BagOfWords()

        def features(document: Any) -> dict[Any, float]:
            text, columns = document
            return {**words.transform_one(text), **dict.fromkeys(columns, 1)}

        return compose.FuncTransformer(features) | naive_bayes.MultinomialNB(alpha=self.alpha)

    def learn(self, estimator: Any, texts: Sequence[str], labels: Sequence[str | None]) -> None:
        for text, label in zip(texts, labels, strict=True):
            if label is not None:
                estimator.learn_one(text, label)


class _WithColumns(EstimatorAdapter):
    """Gives the pipeline each text together with its columns."""

    def inputs(self, batch: Batch) -> Sequence[Any]:
        return list(zip(batch.texts, batch.columns or [()] * len(batch), strict=True))
