"""The baseline that `evaluate` compares with."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from streamborn.plugins import Model


class NaiveBayes(Model):
    """River's `BagOfWords | MultinomialNB`. Only a pickle could store it, so it is no plugin."""

    takes_columns = True

    alpha: float = Field(default=1.0, gt=0)

    def build(self) -> Any:
        from river import compose, feature_extraction, naive_bayes  # these are slow to import

        words = feature_extraction.BagOfWords()

        def features(text: Any) -> dict[Any, float]:
            return {**words.transform_one(text), **dict.fromkeys(getattr(text, "columns", ()), 1)}

        return compose.FuncTransformer(features) | naive_bayes.MultinomialNB(alpha=self.alpha)

    def learn(self, estimator: Any, texts: Sequence[str], labels: Sequence[str | None]) -> None:
        for text, label in zip(texts, labels, strict=True):
            if label is not None:
                estimator.learn_one(text, label)
