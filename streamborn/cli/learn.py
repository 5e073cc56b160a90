"""streamborn learn"""

import os
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from streamborn._errors import SettingsError
from streamborn.cli import arguments
from streamborn.cli.terminal import say


def learn(
    inputs: arguments.Inputs,
    path: Annotated[Path, Option("--model", "-m", metavar="MODEL", help="The model file.")],
    type_: Annotated[
        str | None,
        Option("--type", metavar="TYPE", help="The type of a new model.  [default: hybrid]"),
    ] = None,
    options: arguments.ModelOptions = None,
    epochs: Annotated[
        int | None,
        Option(metavar="N", min=1, help="For born-layer and sphere: make N shuffled passes."),
    ] = None,
    text: arguments.TextFields = None,
    label: arguments.LabelField = None,
    id_: arguments.IdField = None,
) -> None:
    """Create a model from labelled documents, or continue one."""
    from streamborn.cli.progress import progress, summarize
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.epochs import Epochs
    from streamborn.runtime.inputs import drain, sources_for
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.runtime.steps import predicting
    from streamborn.storage.learner import Learner
    from streamborn.storage.model_file import read_model, write_model

    started, sources = time.monotonic(), sources_for(inputs)
    settings = arguments.options_from(options) | ({"type": type_} if type_ else {})
    _check_writable(path)
    existed = path.exists()
    learner = read_model(path).learner.adjusted(settings) if existed else Learner.new(settings)
    if not existed:
        learner.model.dump(learner.estimator)  # refuses now a model that cannot be saved

    passes = Epochs(learner, epochs) if epochs else None
    step = passes.collect if passes else predicting(learner, learn=True)
    pipeline = Pipeline(arguments.fields_from(text, label, id_), step)
    with progress("Reading" if passes else "Learning") as watch:
        positions = drain(sources, pipeline, watch)
    pipeline.check_something_was_labelled()
    pipeline.warn_of_unseen_fields(with_label=True)
    if passes:
        with progress("Learning") as watch:
            for fraction in passes.run():
                watch(pipeline.tally, fraction)
    learner.model.flush(learner.estimator)
    for source, position in zip(sources, positions, strict=True):
        learner.note_range(name_of(source), None, position)
    write_model(path, learner)
    summarize(pipeline.tally, started, predicted=False, learned=True)
    say(f"{'Updated' if existed else 'Created'} {path}, a {name_of(learner.model)} model.")


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise SettingsError(f"{path} is a folder; give learn the path of a model file")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise SettingsError(f"cannot write in {path.parent}")
