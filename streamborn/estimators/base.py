"""What all the classifiers share: River's interface on top of an engine that knows only numbers."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny
from river import base

from streamborn.engines.tasks import NO_CLASS
from streamborn.estimators.core import AnyEngine, Core
from streamborn.estimators.labels import checked_weight, required_label
from streamborn.estimators.names import ClassNames, teach_names
from streamborn.features.featurizer import Featurizer, Input
from streamborn.plugins import Encoder, Tokenizer
from streamborn.plugins.options import Options, as_settings_error
from streamborn.plugins.registry import by_name, installed, resolve

# TOML has no null, so 0 also means no cap.
MaxFeatures = Annotated[
    Annotated[int, Field(ge=1, le=2**31)] | None,
    BeforeValidator(lambda cap: None if cap in (0, "0") else cap),
]


def _as_encoder(setting: Any) -> Any:
    """What names no plugin is a model for the default one."""
    if isinstance(setting, str) and setting not in installed("encoder"):
        is_model = "/" in setting or Path(setting).is_dir()
        return {"type": "onnx", "model": setting} if is_model else setting
    return {"type": "onnx", **setting} if isinstance(setting, Mapping) else setting


EncoderSetting = Annotated[SerializeAsAny[Encoder], by_name(Encoder), BeforeValidator(_as_encoder)]


class CommonOptions(Options):
    """The options that every estimator has."""

    classes: ClassNames = None
    idf: bool | None = None
    tokenizer: Annotated[SerializeAsAny[Tokenizer], by_name(Tokenizer)] = Field(
        default_factory=lambda: resolve(Tokenizer, "words")
    )
    max_classes: int = Field(default=10_000, ge=1)
    max_features: MaxFeatures = 2_000_000


class StreamClassifier(base.MiniBatchClassifier):
    """River's interface to a `Core`. A subclass is a dataclass of its options."""

    _type: ClassVar[str]  # the name of the model plugin
    _Options: ClassVar[type[CommonOptions]]
    _chunk_characters: ClassVar[int]
    _core: Core[AnyEngine]

    def __post_init__(self) -> None:
        self._make_core()
        teach_names(self._core)

    def _make_core(self) -> None:
        with as_settings_error():
            arguments = {name: getattr(self, name) for name in self._Options.model_fields}
            options = self._Options.model_validate(arguments)
        featurizer = self._new_featurizer(options)
        self._core = Core(self._type, options, featurizer, self._new_engine(options, featurizer))

    def _new_featurizer(self, options: Any) -> Featurizer:
        return Featurizer(options.tokenizer, options.idf, self._chunk_characters)

    def _new_engine(self, options: Any, featurizer: Featurizer) -> AnyEngine:
        raise NotImplementedError

    def learn_one(self, x: Input, y: Hashable, w: float = 1.0) -> None:
        """Learn that the document `x`, a text or a dict of non-negative numbers, has class `y`."""
        core = self._core
        chunk, label, weight = core.featurizer.one(x), required_label(y), checked_weight(w)
        if not (weight and chunk.bags.bounds.item(1)):
            return
        with core.lock:
            classes = core.classes if label in core.classes.numbers else core.classes.copy()
            k, engine = classes.add(label), core.engine
            classes.check_weight(k, engine.class_weight(k) + engine.added_weight(weight, weight))
            try:
                engine.learn_one(chunk, k, weight)
            finally:
                core.adopt(classes)

    def predict_one(self, x: Input, **kwargs: Any) -> Any:
        """Return the most probable label, or None before anything is learned."""
        with (core := self._core).lock:
            best = core.engine.predict_one(core.featurizer.one(x))
            return None if best == NO_CLASS else core.classes.labels[best]

    def predict_proba_one(self, x: Input, **kwargs: Any) -> dict[Any, float]:
        """Return the probability of every label that has been learned."""
        with (core := self._core).lock:
            probabilities = np.empty((1, len(core.classes.labels)))
            core.engine.predict_one(core.featurizer.one(x), probabilities)
            return dict(zip(core.classes.labels, probabilities[0].tolist(), strict=True))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn a list or series of documents, a data frame or a sparse matrix, in order."""
        self._core.run_many(X, y, w, predict=False)

    def predict_many(self, X: Any) -> Any:
        """Predict each document. A series or data frame gives a series; anything else a list."""
        return self._core.run_many(X, None, 1.0, predict=True).labels()

    def predict_proba_many(self, X: Any) -> Any:
        """A series or data frame gives a column for each label; anything else a list of dicts."""
        return self._core.run_many(X, None, 1.0, predict=True, proba=True).distributions()

    def predict_learn_many(self, X: Any, y: Any, w: Any = 1.0, *, proba: bool = False) -> Any:
        """Predict each document and then learn it, unless its label is None.

        This is the fast way to do what a loop of `predict_one` and `learn_one` does. With `proba`
        it returns probabilities, as `predict_proba_many` does.
        """
        results = self._core.run_many(X, y, w, predict=True, proba=proba)
        return results.distributions() if proba else results.labels()

    def explain_one(self, x: Input, y: Hashable = None) -> list[Any]:
        raise NotImplementedError

    def top_features(self, y: Hashable, n: int = 10) -> list[Any]:
        raise NotImplementedError

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._Options.model_fields and name in vars(self):
            raise AttributeError(f"{name} is fixed when the model is made; clone() takes a new one")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # The engine holds hashes under this process's key, so only what was learned travels.
        attributes = {name: value for name, value in vars(self).items() if name != "_core"}
        provenance, learned = self._core.provenance, self._core.learned()
        return {"attributes": attributes, "learned": learned, "provenance": provenance}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"])
        self._make_core()
        self._core.replace_learned(*state["learned"])
        # Released pickles hold only the ranges, among the attributes.
        self._core.provenance = state.get("provenance") or {"ranges": vars(self).pop("_ranges", [])}

    @property
    def _multiclass(self) -> bool:
        return True

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}


def blank(kind: type[StreamClassifier], options: Mapping[str, Any]) -> StreamClassifier:
    """Make an estimator that has learned nothing, not even the names of its classes."""
    estimator = kind.__new__(kind)
    vars(estimator).update(options)
    estimator._make_core()
    return estimator


def core_of(estimator: StreamClassifier) -> Core[Any]:
    """The rest of the package reaches the core only through this, so that it stays private."""
    return estimator._core
