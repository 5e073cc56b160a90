"""The model type `river`: a user's own River pipeline, which only a pickle can store."""

import hashlib
import pickle
import pkgutil
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamborn._errors import SettingsError, StreambornError
from streamborn.plugins import Description, Model, Prediction, State

_OPT_IN = "put allow_pickle = true in [model], or add --set allow_pickle=true"
_CLASSES = "_streamborn_classes"  # an attribute that it gives the pipeline, to count the labels


class Sealed(NamedTuple):
    """A stored pipeline that nobody has allowed to be unpickled."""

    state: State

    @staticmethod
    def refusal(remedy: str = _OPT_IN) -> SettingsError:
        return SettingsError(
            "this model holds a pickle, and loading one runs whatever code is in it. If you trust "
            f"the file, {remedy}."
        )


class RiverModel(Model):
    """Runs what `factory`, as in "my_module:make", returns: a River classifier that takes text."""

    adjustable = unsaved = frozenset({"allow_pickle"})

    factory: str
    allow_pickle: bool = False

    def build(self) -> Any:
        if not re.fullmatch(r"[\w.]+:[\w.]+", self.factory):
            raise SettingsError('model.factory: must be "module:function"')
        _look_beside_the_job()
        with self._blamed(SettingsError):
            pipeline = pkgutil.resolve_name(self.factory)()
        if not all(hasattr(pipeline, name) for name in ("learn_one", "predict_one")):
            raise SettingsError(f"model.factory: {self.factory} returned no River classifier")
        setattr(pipeline, _CLASSES, Counter())
        return pipeline

    def predict_learn(
        self, estimator: Any, texts: Sequence[str], labels: Sequence[str | None]
    ) -> Sequence[Prediction]:
        if isinstance(estimator, Sealed):
            raise estimator.refusal()
        with self._blamed(StreambornError, "failed on a text and a label, both of type str"):
            predictions = super().predict_learn(estimator, texts, labels)
        getattr(estimator, _CLASSES).update(filter(None, labels))
        return predictions

    def labels(self, estimator: Any) -> Sequence[str]:
        return [] if isinstance(estimator, Sealed) else list(getattr(estimator, _CLASSES))

    def require_support(self, method: str) -> None:
        super().require_support(method)
        if method == "dump" and not self.allow_pickle:
            raise SettingsError(
                "only a pickle can store a River pipeline, and loading one runs code. To allow "
                f"that, {_OPT_IN}."
            )

    def dump(self, estimator: Any) -> State:
        if isinstance(estimator, Sealed):
            return estimator.state
        self.require_support("dump")
        with self._blamed(SettingsError, "cannot be pickled"):
            data = np.frombuffer(pickle.dumps(estimator), np.uint8)
        return State({"pickle": data}, {"classes": getattr(estimator, _CLASSES)})

    def restore(self, state: State) -> Any:
        data = state.arrays["pickle"]
        classes = dict(state.json["classes"])
        if not all(type(count) is int for count in classes.values()):
            raise ValueError("its classes have no counts")
        if not self.allow_pickle:
            return Sealed(state)
        _look_beside_the_job()
        with self._blamed(StreambornError, "cannot be unpickled"):
            return pickle.loads(data.tobytes())

    def describe(self, estimator: Any) -> Description:
        arrays, facts = self.dump(estimator)
        digest = hashlib.sha256(arrays["pickle"].tobytes()).hexdigest()
        return Description(sum(facts["classes"].values()), facts["classes"], 0, digest)

    @contextmanager
    def _blamed(self, kind: type[StreambornError], what: str = "failed") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise kind(
                f"the pipeline {self.factory} {what}: {type(error).__name__}: {error}"
            ) from error


def _look_beside_the_job() -> None:
    """Last on the path, so that no file there can stand in for a library."""
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.append(here)
