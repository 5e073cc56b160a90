"""`streamborn.save` and `streamborn.load`."""

import os
from pathlib import Path
from typing import Any

from streamborn.documents.fields import Fields
from streamborn.estimators.base import StreamClassifier
from streamborn.estimators.pipelines import Sealed
from streamborn.models.loading import load_model
from streamborn.models.trained import TrainedModel
from streamborn.state.model_file import write_model


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator to a model file. If that fails, a file already there is left whole."""
    if not issubclass(type(model), StreamClassifier):  # isinstance would let a pipeline in
        raise TypeError(
            f"save takes one of streamborn's estimators, not a {type(model).__name__}. "
            "Of a River pipeline, it can save the last step."
        )
    file = TrainedModel(model._plugin, model).to_file()
    write_model(Path(path), file._replace(provenance=model._provenance))


def load(path: str | os.PathLike[str], **options: Any) -> Any:
    """Read an estimator from a model file, or the current one from a job's state folder.

    `options`, such as `device="cpu"`, replace those that may change after learning.
    """
    model = load_model(Path(path)).adjusted(options)
    estimator = model.estimator
    if isinstance(estimator, Sealed):
        raise Sealed.refusal("pass allow_pickle=True")
    if issubclass(type(estimator), StreamClassifier):
        estimator._read_records_by(model.fields or Fields())
        estimator._take_provenance(model.provenance())
    return estimator
