"""The semantic Born classifier."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NoReturn

from pydantic import Field
from river import base

from streamborn.engines.tasks import NO_CLASS
from streamborn.estimators.base import MULTI_LABEL, EncoderSetting
from streamborn.estimators.counting import CountingClassifier
from streamborn.estimators.explanations import Explanation
from streamborn.estimators.hybrid import HybridOptions
from streamborn.features.embedding import Embedder
from streamborn.features.featurizer import Featurizer, Input
from streamborn.features.vector_featurizers import WordsAndTexts
from streamborn.plugins import Encoder
from streamborn.plugins.registry import resolve


class SemanticOptions(HybridOptions):
    """The options of `semantic`."""

    encoder: EncoderSetting = Field(default_factory=lambda: resolve(Encoder, "onnx"))
    encode_below: float = Field(default=0.9, ge=0, le=1)
    max_examples: int = Field(default=4096, ge=1, le=2**20)
    keep_excerpts: bool = True


@dataclass(eq=False, repr=False)
class SemanticBornClassifier(CountingClassifier):
    """The hybrid on words, pooled with two experts on what a text means.

    An encoder turns a text into a vector. One expert compares that with each class's mean, and the
    other applies Born's rule to a memory of examples. Only the documents that the words leave in
    doubt are encoded. The default encoder needs the extra `[semantic]`, and is downloaded once.

    Parameters
    ----------
    encoder
        The name of an encoder plugin, or a dict of its `type` and options; or else the Hugging Face
        name or the folder of a model in ONNX. With `"given"`, a document is its own vector, or a
        pair of a text and a vector.
    encode_below
        A document is encoded if the words give no class this probability. 1 encodes them all.
    max_examples
        The size of the memory.
    keep_excerpts
        Whether the memory keeps the start of each example's text, for `nearest_one`.
    multi_label
        As for `HybridBornClassifier`, whose other parameters it shares.

    Examples
    --------
    >>> from streamborn import SemanticBornClassifier

    >>> model = SemanticBornClassifier(classes=["delivery", "password", "refund"])
    >>> model.predict_one("I want my money back")
    'refund'
    >>> model.learn_one("my card never came", "delivery")
    >>> [text for text, similarity in model.nearest_one("still waiting for my card")]
    ['my card never came', 'delivery']

    """

    _type = "semantic"
    _Options = SemanticOptions
    _hybrid = True
    _chunk_characters = 1 << 21  # so that an encoder gets many texts at once

    _: KW_ONLY
    encoder: str | Mapping[str, Any] = "onnx"
    encode_below: float = 0.9
    max_examples: int = 4096
    keep_excerpts: bool = True
    max_features: int | None = 2_000_000
    multi_label: bool = False

    def _new_featurizer(self, options: SemanticOptions) -> Featurizer:
        embedder = Embedder(options.encoder)
        return WordsAndTexts(options.tokenizer, options.idf, self._chunk_characters, embedder)

    def _new_engine(self, options: Any, featurizer: Any) -> Any:
        from streamborn.engines.dense.engine import SemanticEngine, Settings  # SciPy is slow

        settings = Settings(*(getattr(options, name) for name in Settings._fields))
        words = super()._new_engine(options, featurizer)
        return SemanticEngine(words, featurizer.embedder, settings)

    def nearest_one(self, x: Input, y: Hashable = None, n: int = 3) -> list[tuple[str, float]]:
        """List the `n` examples of the class `y`, by default the predicted one, that are most like
        `x`: the start of each one's text, and its cosine similarity."""
        core: Any = self._core
        with core.lock:
            k = core.class_to_explain(chunk := core.featurizer.one(x), y)
            return Explanation([] if k == NO_CLASS else core.engine.nearest(chunk, k, max(n, 0)))

    def merge(self, other: object) -> NoReturn:
        """Refuse: corrections that were learned apart do not add up."""
        raise TypeError("a SemanticBornClassifier cannot merge; a BornClassifier can")


class MultiLabelSemantic(SemanticBornClassifier, base.MultiLabelClassifier):  # type: ignore[misc]
    """What `SemanticBornClassifier(multi_label=True)` makes."""


MULTI_LABEL[SemanticBornClassifier] = MultiLabelSemantic
