"""streamborn learn"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamborn._errors import SourceError
from streamborn.cli import arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import say, warn

if TYPE_CHECKING:
    from streamborn.runtime.inputs import Reading


@reads_files
def learn(
    reading: "Reading",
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
    shuffle: arguments.Shuffle = False,
    again: Annotated[
        bool, Option("--again", help="Also learn the rows that the model has learned before.")
    ] = False,
) -> None:
    """Create a model, or teach one the documents that are new."""
    from streamborn.cli.progress import progress, summarize
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.epochs import Epochs
    from streamborn.runtime.inputs import Memory, drain
    from streamborn.runtime.order import LabelOrder
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.runtime.steps import predicting
    from streamborn.storage.learner import Learner
    from streamborn.storage.model_file import read_model, write_model

    started, sources = time.monotonic(), reading.sources(inputs, copies="read" if again else "skip")
    settings = arguments.options_from(options) | ({"type": type_} if type_ else {})
    arguments.check_output(path)
    existed = path.exists()
    learner = read_model(path).learner.adjusted(settings) if existed else Learner.new(settings)
    if not existed:
        learner.model.dump(learner.estimator)  # refuses now a model that cannot be saved

    passes = Epochs(learner, epochs) if epochs else None
    step = passes.collect if passes else predicting(learner, learn=True)
    pipeline = Pipeline(
        reading.fields, (order := LabelOrder()).watching(step), known_labels=learner.labels()
    )
    memory = Memory(learner, again)
    try:
        with progress("Reading" if passes else "Learning") as watch:
            drain(sources, pipeline, watch, memory, shuffle)
    except SourceError as error:
        error.add_note("--again learns all of it, on top of what the model has.")
        raise
    if existed and not pipeline.tally.read:
        say(f"Nothing new, so {path} is unchanged. --again learns the inputs once more.")
        return
    pipeline.check_something_was_labelled()
    pipeline.give_warnings(with_label=True)
    if order.is_sorted() and not passes and learner.model.why_no_sum(learner.estimator):
        warn("The input is sorted by label, or nearly. This model learns better with --shuffle.")
    if passes:
        with progress("Learning") as watch:
            for fraction in passes.run():
                watch(pipeline.tally, fraction)
    learner.model.flush(learner.estimator)
    memory.record()
    write_model(path, learner)
    summarize(pipeline.tally, started, predicted=False, learned=True)
    say(f"{'Updated' if existed else 'Created'} {path}, a {name_of(learner.model)} model.")
