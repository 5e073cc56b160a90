"""From a path to a classifier, and `streamborn.save` and `streamborn.load`."""

import os
from pathlib import Path
from typing import Any

from streamborn.documents.fields import Fields
from streamborn.estimators.base import StreamClassifier, core_of, read_records
from streamborn.estimators.pipelines import Sealed
from streamborn.learning.classifier import Classifier
from streamborn.learning.merging import total_of_files
from streamborn.learning.model_settings import choose_model
from streamborn.storage.model_file import loading, read_model, write_model
from streamborn.storage.shards import ShardFolder, has_shards
from streamborn.storage.state_folder import StateFolder


def read_classifier(path: Path) -> Classifier:
    """Read a model file, a state folder's current model, or the sum of a folder of shards."""
    if has_shards(path):
        paths, fields = ShardFolder(path).model_paths(), ShardFolder(path).manifest().fields
        files = dict(zip(paths, map(read_model, paths), strict=True))
        file = total_of_files(list(files.values()))
        file.provenance["fields"] = file.provenance["fields"] or fields
        file = file._replace(settings=files[max(paths, key=os.path.getmtime)].settings)
    else:
        file = StateFolder(path).current_model() if path.is_dir() else read_model(path)
    with loading(path):
        return Classifier.from_file(file)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator to a model file. If that fails, a file already there is left whole."""
    if not issubclass(type(model), StreamClassifier):  # isinstance would let a pipeline in
        raise TypeError(
            f"save takes one of streamborn's estimators, not a {type(model).__name__}. "
            "Of a River pipeline, it can save the last step."
        )
    core = core_of(model)
    file = Classifier(
        choose_model({"type": core.type, **core.options.model_dump()}), model
    ).to_file()
    write_model(Path(path), file._replace(provenance=core.provenance))


def load(path: str | os.PathLike[str], **options: Any) -> Any:
    """Read an estimator from a model file, or the current one from a job's state folder.

    `options`, such as `device="cpu"`, replace those that may change after learning.
    """
    classifier = read_classifier(Path(path)).adjusted(options)
    if isinstance(classifier.estimator, Sealed):
        raise Sealed.refusal("pass allow_pickle=True")
    if issubclass(type(classifier.estimator), StreamClassifier):
        core_of(classifier.estimator).provenance = classifier.provenance()
        read_records(classifier.estimator, classifier.fields or Fields())
    return classifier.estimator
