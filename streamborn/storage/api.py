"""`streamborn.save` and `streamborn.load`."""

import os
from pathlib import Path
from typing import Any

from streamborn.estimators.base import StreamClassifier
from streamborn.estimators.pipelines import Sealed
from streamborn.storage.learner import Learner, choose_model
from streamborn.storage.model_file import write_model
from streamborn.storage.state_folder import read_model_or_state


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator to a model file. If that fails, a file already there is left whole."""
    if not issubclass(type(model), StreamClassifier):  # isinstance would let a pipeline in
        raise TypeError(
            f"save takes one of streamborn's estimators, not a {type(model).__name__}. "
            "Of a River pipeline, it can save the last step."
        )
    plugin = choose_model({"type": model._type, **model._options.model_dump()})
    write_model(Path(path), Learner(plugin, model, model._ranges))


def load(path: str | os.PathLike[str], **options: Any) -> Any:
    """Read an estimator from a model file, or the current one from a job's state folder.

    `options`, such as `device="cpu"`, replace those that may change after learning.
    """
    learner = read_model_or_state(Path(path)).learner.adjusted(options)
    if isinstance(learner.estimator, Sealed):
        raise Sealed.refusal("pass allow_pickle=True")
    if issubclass(type(learner.estimator), StreamClassifier):
        learner.estimator._ranges = learner.ranges
    return learner.estimator
