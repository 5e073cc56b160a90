"""The Born Layer as a streaming classifier."""

from collections.abc import Hashable
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field

from streamborn._errors import SettingsError
from streamborn.engines.born.counts import UNIT
from streamborn.engines.born.snapshot import class_counts
from streamborn.estimators.base import checked_count
from streamborn.estimators.counting import CountingClassifier
from streamborn.estimators.explanations import Explanation
from streamborn.estimators.stepping import SteppingClassifier, SteppingModel
from streamborn.estimators.targets import plain_label
from streamborn.features.featurizer import Input
from streamborn.models.stepping import LayerLearner, SteppingLearner
from streamborn.plugins.options import optional

if TYPE_CHECKING:
    import torch

    from streamborn.engines.torch.layer import Layer


class LayerModel(SteppingModel):
    """The Born Layer: complex weights, learned by Adam in mini-batches."""

    adjustable = SteppingModel.adjustable | {"init_scale", "loss"}
    set_for_good = frozenset({"loss"})

    lr: float = Field(default=0.01, gt=0, le=1e6)
    loss: Literal["l1", "log"] | None = optional(None)
    init_scale: float = Field(default=0.005, ge=1e-9, le=1e6)

    def estimator_class(self) -> "type[BornLayerClassifier]":
        return BornLayerClassifier

    def blank_learner(self) -> SteppingLearner:
        return self.stepping_learner(LayerLearner)

    def new_parameters(self, device: "torch.device") -> "Layer":
        from streamborn.engines.torch.guided_layer import GuidedLayer
        from streamborn.engines.torch.layer import Layer

        if self.loss:
            return Layer(device, self.lr, self.loss, self.init_scale, self.seed)
        on_vectors = self.encoder is not None
        return GuidedLayer(device, self.lr, self.init_scale, self.seed, self.batch_size, on_vectors)


class BornLayerClassifier(SteppingClassifier):
    """Learns a complex weight for each word and class, and classifies by Born's rule.

    Words can reinforce or cancel each other through their phases. The weights correct those of the
    Born classifier, which it keeps beside them. Learning queues documents, and each full queue
    takes one step of Adam on the rows of its words. It needs the extra `[torch]`.

    Parameters
    ----------
    batch_size
        The documents in a step. `flush` steps on fewer.
    lr
        The length of a word's step.
    loss
        Set it for the paper's plain layer: to `"l1"`, as in the paper, or to `"log"`.
    init_scale
        The modulus of new weights. Their phases are random.
    device
        `"cpu"`, `"cuda"`, `"cuda:1"`, or `"auto"` for CUDA when it is there.
    seed
        Decides the phases.
    max_wait
        Once a document has been queued for so many seconds, the next call steps on what is there.
    encoder
        As for `SemanticBornClassifier`. With one, it learns from vectors in place of words.
    max_features
        As for `BornClassifier`, which also has the other parameters.

    Examples
    --------
    >>> from streamborn import BornLayerClassifier

    >>> model = BornLayerClassifier(batch_size=2)
    >>> for _ in range(20):
    ...     model.learn_many(["card was charged twice", "the app crashed"], ["billing", "bug"])
    >>> model.predict_one("the app crashed")
    'bug'

    References
    ----------
    [^1]: Emanuele Guidotti and Alfio Ferrara. Text Classification with Born's Rule. NeurIPS 2022.

    """

    _type = "born-layer"
    _plugin_class = LayerModel
    _learner: LayerLearner

    @classmethod
    def from_born(cls, classifier: CountingClassifier, **options: Any) -> Self:
        """Start from a Born classifier's weights, and so from its predictions if it has `a=0.5`.

        It is a plain layer, and takes over that classifier's `tokenizer`, `idf` and `max_classes`.
        """
        if not issubclass(type(classifier), CountingClassifier):
            raise TypeError(f"from_born takes a BornClassifier, not a {type(classifier).__name__}")
        born = classifier._learner
        if options.get("encoder") or born.featurizer.embedder:
            raise SettingsError("from_born goes from words to words, and takes no encoder")
        inherited = {key: getattr(classifier, key) for key in ("tokenizer", "idf", "max_classes")}
        model = cls(**inherited | options | {"loss": options.get("loss") or "l1"})
        if model._plugin.tokenizer != classifier._plugin.tokenizer:
            raise SettingsError("tokenizer: it must be the Born classifier's")
        from streamborn.engines.torch.layer import warm_start

        with born.lock:
            learned = born.learned()
            weights = born.engine.weight_table()
        arrays = dict(model._learner.engine.snapshot())
        for name in ("spellings", "spelling_lengths", "word_documents", "class_documents"):
            arrays[name] = learned.arrays[name]
        arrays["class_weights"] = class_counts(learned.arrays) * UNIT
        arrays["stepped_classes"] = np.array([len(learned.labels)], np.int64)
        model._learner.restore(learned._replace(arrays=arrays | warm_start(weights)))
        model._provenance = deepcopy(classifier._provenance) | {"evidence": None}
        return model

    def explain_one(self, x: Input, y: Hashable = None, *, polar: bool = False) -> list[Any]:
        """List what each word of `x` adds to the amplitude of `y`, by default the predicted class.

        With `polar`, list each word's modulus and phase instead. The phase is counted from the
        amplitude's own, so a word at 0 reinforces it and one at ±π cancels it.
        """
        return Explanation(self._learner.word_weights(self._chunk(x), plain_label(y), polar))

    def top_features(self, y: Hashable, n: int = 10, *, polar: bool = False) -> list[Any]:
        """List the `n` words whose weight for `y` has the largest modulus; `polar` adds phases."""
        return Explanation(self._learner.top_words(plain_label(y), checked_count(n), polar))
