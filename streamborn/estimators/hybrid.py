"""The hybrid Born classifier."""

from collections.abc import Mapping
from typing import Any, NoReturn

from streamborn.estimators.counting import CountingClassifier


class HybridBornClassifier(CountingClassifier):
    """The Born classifier, corrected from its own mistakes.

    Born's amplitudes are the prior of a logistic model on the document's point on the sphere,
    which takes one AdaGrad step for each document. It is more accurate than `BornClassifier`, and
    its probabilities are calibrated. In return it depends on the order of the documents: it cannot
    merge, and `forget_one` removes a document's counts and unshared words, but not the step that
    it caused. Give it each document once, since it would score a repeat too well.

    Parameters
    ----------
    a, b, h, idf, tokenizer, max_classes, max_features, half_life, threads
        As for `BornClassifier`, but the words are capped by default.

    Examples
    --------
    >>> from streamborn import HybridBornClassifier

    >>> model = HybridBornClassifier()
    >>> texts = ["card was charged twice", "the app crashed", "charged again", "crashed again"]
    >>> model.predict_learn_many(texts, ["billing", "bug", "billing", None])
    [None, 'billing', 'billing', 'bug']

    References
    ----------
    [^1]: Emanuele Guidotti and Alfio Ferrara. Text Classification with Born's Rule. NeurIPS 2022.
    [^2]: Guy Lebanon and John Lafferty. Hyperplane Margin Classifiers on the Multinomial Manifold.
        ICML 2004.

    """

    _type = "hybrid"
    _hybrid = True

    def __init__(
        self,
        a: float = 0.5,
        b: float = 1.0,
        h: float = 1.0,
        *,
        idf: bool | None = None,
        tokenizer: str | Mapping[str, Any] = "words",
        max_classes: int = 10_000,
        max_features: int | None = 2_000_000,
        half_life: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.a, self.b, self.h = a, b, h
        self.idf, self.tokenizer, self.max_classes = idf, tokenizer, max_classes
        self.max_features, self.half_life, self.threads = max_features, half_life, threads
        super().__init__()

    def merge(self, other: object) -> NoReturn:
        """Refuse: corrections that were learned apart do not add up."""
        raise TypeError(
            "a HybridBornClassifier cannot merge, because it depends on the order of its "
            "documents; a BornClassifier can"
        )
