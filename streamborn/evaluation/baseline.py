"""The baseline that `evaluate` compares with."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from streamborn.plugins import Model


class NaiveBayes(Model):
    """River's `BagOfWords | MultinomialNB`. Only a pickle could store it, so it is no plugin."""

    alpha: float = Field(default=1.0, gt=0)

    def build(self) -> Any:
        from river import feature_extraction, naive_bayes  # these take a second to import

        return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(alpha=self.alpha)

    def learn(self, estimator: Any, texts: Sequence[str], labels: Sequence[str | None]) -> None:
        for text, label in zip(texts, labels, strict=True):
            if label is not None:
                estimator.learn_one(text, label)
