"""The semantic Born classifier."""

from collections.abc import Hashable

from pydantic import Field
from river import base

from streamborn.engines.born.engine import Engine
from streamborn.estimators.counting import CountingClassifier
from streamborn.estimators.explanations import Explanation
from streamborn.estimators.hybrid import HybridModel
from streamborn.estimators.plugin import EncoderSetting, plugin_named
from streamborn.estimators.targets import plain_label
from streamborn.features.embedding import Embedder
from streamborn.features.featurizer import Input
from streamborn.features.vector_featurizers import WordsAndTexts
from streamborn.models.counting import SemanticLearner
from streamborn.plugins import Capability

_CHUNK_CHARACTERS = 1 << 21  # so that an encoder gets many texts at once


class SemanticModel(HybridModel):
    """The hybrid on words, pooled with experts on an encoder's vectors."""

    adjustable = HybridModel.adjustable | {"encode_below", "encoder", "keep_excerpts"}

    encoder: EncoderSetting = plugin_named("onnx")
    encode_below: float = Field(default=0.9, ge=0, le=1)
    max_examples: int = Field(default=4096, ge=1, le=2**20)
    keep_excerpts: bool = False

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        return super().capabilities() | {
            Capability.VECTORS,
            Capability.WORDS_BESIDE_VECTORS,
            Capability.NAME_EXAMPLES,
            Capability.QUOTE_EXAMPLES,
        }

    def estimator_class(self) -> "type[SemanticBornClassifier]":
        return SemanticBornClassifier

    def blank_learner(self) -> SemanticLearner:
        from streamborn.engines.dense.engine import SemanticEngine, Settings  # SciPy is slow

        embedder = Embedder(self.encoder)
        featurizer = WordsAndTexts(self.tokenizer, self.idf, _CHUNK_CHARACTERS, embedder)
        of_words = self.engine_settings(hybrid=True)
        of_vectors = Settings(*(getattr(self, name) for name in Settings._fields))
        engine = SemanticEngine(Engine(of_words), embedder, of_vectors)
        return SemanticLearner(featurizer, engine, self.class_options(), of_words)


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
    _plugin_class = SemanticModel
    _own_defaults = {"keep_excerpts": True}  # noqa: RUF012  (unlike a command's, it is in memory)
    _learner: SemanticLearner

    def nearest_one(self, x: Input, y: Hashable = None, n: int = 3) -> list[tuple[str, float]]:
        """List the `n` examples of the class `y`, by default the predicted one, that are most like
        `x`: the start of each one's text, and its cosine similarity."""
        chunk = self._chunk(x)
        found = self._learner.nearest_examples(chunk, plain_label(y), max(n, 0), quote=True)
        return Explanation(found)


class MultiLabelSemantic(SemanticBornClassifier, base.MultiLabelClassifier):  # type: ignore[misc]
    """What `SemanticBornClassifier(multi_label=True)` makes."""


SemanticBornClassifier._with_several_labels = MultiLabelSemantic
