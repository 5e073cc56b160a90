"""What `born-layer` and `sphere` share. It imports torch only when one of them is made."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from pydantic import Field

from streamborn._errors import SettingsError, require
from streamborn.estimators.base import StreamClassifier
from streamborn.estimators.plugin import BuiltInModel, EncoderSetting
from streamborn.estimators.targets import plain_labels
from streamborn.features.embedding import Embedder
from streamborn.features.featurizer import Features, Featurizer, Input
from streamborn.features.vector_featurizers import Coordinates
from streamborn.kernels.arrays import Array
from streamborn.models.stepping import SteppingLearner
from streamborn.plugins import Capability
from streamborn.plugins.options import Device, optional
from streamborn.plugins.registry import name_of

if TYPE_CHECKING:
    import torch

    from streamborn.engines.torch.parameters import Parameters

_CHUNK_CHARACTERS = 1 << 20  # so that a mini-batch is seldom scored in two parts


class SteppingModel(BuiltInModel):
    """A model that learns by gradient steps on mini-batches."""

    adjustable = BuiltInModel.adjustable | {"batch_size", "device", "encoder", "lr", "max_wait"}
    unsaved = frozenset({"device"})

    batch_size: int = Field(default=32, ge=1, le=2**31)
    encoder: EncoderSetting | None = optional(None)
    device: Device = "auto"
    seed: int = Field(default=0, ge=0)
    max_wait: float | None = Field(default=None, ge=0)

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        return super().capabilities() | {Capability.EPOCHS, Capability.VECTORS}

    @abstractmethod
    def new_parameters(self, device: "torch.device") -> "Parameters":
        """Make the weights, which know how to score and how to step."""

    def stepping_learner(self, learner_class: type[SteppingLearner]) -> SteppingLearner:
        require("torch", "torch", f"the model type {name_of(self)!r}")
        from streamborn.engines.torch.devices import choose_device
        from streamborn.engines.torch.trainer import Trainer

        if self.encoder:
            featurizer: Featurizer = Coordinates(self.tokenizer, False, 0, Embedder(self.encoder))
            cap = None
        else:
            featurizer = Featurizer(self.tokenizer, self.idf, _CHUNK_CHARACTERS)
            cap = self.max_features
        parameters = self.new_parameters(choose_device(self.device))
        is_dense = self.encoder is not None
        trainer = Trainer(parameters, self.batch_size, self.max_wait, cap, is_dense)
        return learner_class(featurizer, trainer, self.class_options(), self.seed)


class SteppingClassifier(StreamClassifier):
    """A classifier that queues documents, and takes a gradient step on each full queue."""

    _learner: SteppingLearner

    def flush(self) -> None:
        """Take a step on the documents that are queued, however few."""
        self._learner.flush()

    def forget_one(self, x: Input, y: Hashable, w: float = 1.0) -> NoReturn:
        """Refuse: a step cannot be taken back."""
        raise TypeError(f"a {type(self).__name__} cannot forget; a BornClassifier can")

    def __setstate__(self, state: dict[str, Any]) -> None:
        try:
            super().__setstate__(state)
        except SettingsError:  # it was pickled on a machine with another device
            super().__setstate__(state | {"attributes": state["attributes"] | {"device": "auto"}})


def epochs(estimator: SteppingClassifier, X: Any, y: Sequence[Hashable]) -> Iterator[None]:
    """Yield after each pass over a list or a sparse matrix, which `seed` shuffles."""
    learner = estimator._learner
    documents = [] if hasattr(X, "tocsr") else estimator._inputs(X).documents

    def features_in(order: Array) -> Features:
        if documents:
            return learner.featurizer.of_inputs([documents[d] for d in order])
        return estimator._inputs(X[order]).features

    return learner.shuffled_passes(features_in, plain_labels(y, len(y)))
