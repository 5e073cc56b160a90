"""What the classifiers on torch share. It imports torch only when one of them is made."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from pydantic import Field

from streamborn._errors import SettingsError, require
from streamborn.engines.tasks import NO_CLASS
from streamborn.estimators.base import CommonOptions, EncoderSetting, StreamClassifier, core_of
from streamborn.estimators.batches import Inputs
from streamborn.estimators.core import Core
from streamborn.estimators.explanations import Explanation
from streamborn.estimators.labels import plain_labels
from streamborn.features.embedding import Embedder
from streamborn.features.featurizer import Featurizer, Input
from streamborn.features.mappings import unspell
from streamborn.features.vector_featurizers import Coordinates
from streamborn.kernels.arrays import Array, ranked
from streamborn.plugins.options import Device, optional

if TYPE_CHECKING:
    import torch

    from streamborn.engines.torch.parameters import Parameters
    from streamborn.engines.torch.trainer import Trainer


class SteppingOptions(CommonOptions):
    """The options that both classifiers on torch have."""

    batch_size: int = Field(default=32, ge=1, le=2**31)
    encoder: EncoderSetting | None = optional(None)
    device: Device = "auto"
    seed: int = Field(default=0, ge=0)
    max_wait: float | None = Field(default=None, ge=0)


@dataclass(eq=False, repr=False, kw_only=True)
class SteppingClassifier(StreamClassifier):
    """A classifier that queues documents, and takes a gradient step on each full queue."""

    _chunk_characters = 1 << 20  # so that a mini-batch is seldom scored in two parts
    _core: "Core[Trainer]" = field(init=False)

    batch_size: int = 32
    device: str = "auto"
    seed: int = 0
    max_wait: float | None = None
    encoder: str | Mapping[str, Any] | None = None
    max_features: int | None = 2_000_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self.flush()  # so that it can answer from the names of its classes

    def _new_featurizer(self, options: SteppingOptions) -> Featurizer:
        if not options.encoder:
            return super()._new_featurizer(options)
        return Coordinates(options.tokenizer, False, 0, Embedder(options.encoder))

    def _new_engine(self, options: SteppingOptions, featurizer: Featurizer) -> "Trainer":
        require("torch", "torch", f"the model type {self._type!r}")
        from streamborn.engines.torch.devices import choose_device
        from streamborn.engines.torch.trainer import Trainer

        parameters = self._new_parameters(choose_device(options.device), options)
        is_dense = options.encoder is not None
        cap = None if is_dense else options.max_features
        return Trainer(parameters, options.batch_size, options.max_wait, cap, is_dense)

    def _new_parameters(self, device: "torch.device", options: Any) -> "Parameters":
        raise NotImplementedError

    def flush(self) -> None:
        """Take a step on the documents that are queued, however few."""
        with self._core.lock:
            self._core.engine.flush()

    def merge(self, other: object) -> NoReturn:
        """Refuse: steps that were taken apart do not add up."""
        raise TypeError(f"a {type(self).__name__} cannot merge; a BornClassifier can")

    def forget_one(self, x: Input, y: Hashable, w: float = 1.0) -> NoReturn:
        """Refuse: a step cannot be taken back."""
        raise TypeError(f"a {type(self).__name__} cannot forget; a BornClassifier can")

    def _contributions(self, x: Input, y: Hashable) -> tuple[Array, Array]:
        chunk = self._core.featurizer.one(x)
        if (k := self._core.class_to_explain(chunk, y)) == NO_CLASS:
            return np.zeros(0, np.int64), np.zeros(0)
        return self._core.engine.contributions(chunk, k)

    def _class_weights(self, y: Hashable, n: int) -> tuple[Array, Array]:
        words = np.arange(self._core.engine.lexicon.n_known)
        return words, self._core.engine.weights(words, self._core.class_to_list(y, n))

    def _listed(self, words: Array, *columns: Array, n: int | None = None) -> list[Any]:
        """Name the words, largest first by the first column. Those at zero are left out."""
        places = ranked(columns[0])[:n]
        names = map(unspell, map(self._core.engine.lexicon.vocabulary.spelling, words[places]))
        return Explanation(zip(names, *(each[places].tolist() for each in columns), strict=True))

    def __setstate__(self, state: dict[str, Any]) -> None:
        try:
            super().__setstate__(state)
        except SettingsError:  # it was pickled on a machine with another device
            super().__setstate__(state | {"attributes": state["attributes"] | {"device": "auto"}})


def epochs(estimator: SteppingClassifier, X: Any, y: Sequence[Hashable]) -> Iterator[None]:
    """Yield after each pass over a list or a sparse matrix, which `seed` shuffles."""
    random = np.random.default_rng((core := core_of(estimator)).options.seed)
    order = random.permutation(len(y))
    X = X if hasattr(X, "tocsr") else Inputs(X, core.featurizer).documents or X
    inputs = Inputs(X[order] if hasattr(X, "shape") else [X[d] for d in order], core.featurizer)
    labels = plain_labels([y[d] for d in order], inputs.size)
    classes, tasks = core.plan(inputs.has_features, labels, np.ones(inputs.size))
    for _ in core.engine.epochs(inputs.chunks, tasks, random):
        core.adopt(classes)
        yield
