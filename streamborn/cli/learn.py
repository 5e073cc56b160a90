"""streamborn learn"""

import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamborn._errors import SettingsError, SourceError
from streamborn.cli import arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import say, warn

if TYPE_CHECKING:
    from streamborn.runtime.inputs import InputOptions


@reads_files
def learn(
    reading: "InputOptions",
    path: Annotated[Path, Option("--model", "-m", metavar="MODEL", help="The model file.")],
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT", help=arguments.INPUT_HELP)
    ] = None,
    type_: Annotated[
        str | None,
        Option("--type", metavar="TYPE", help="The type of a new model.  [default: hybrid]"),
    ] = None,
    options: arguments.ModelOptions = None,
    classes: arguments.Classes = None,
    multi_label: arguments.MultiLabel = False,
    epochs: Annotated[
        int | None,
        Option(metavar="N", min=1, help="For born-layer and sphere: make N shuffled passes."),
    ] = None,
    shuffle: arguments.Shuffle = False,
    again: Annotated[
        bool, Option("--again", help="Also learn the rows that the model has learned before.")
    ] = False,
) -> None:
    """Create a model, or teach one the documents and the class names that are new."""
    from streamborn.answers.classifier import Classifier
    from streamborn.answers.label_checks import LabelOrder
    from streamborn.cli.progress import progress, summarize
    from streamborn.documents.document import batch_of
    from streamborn.models.merging import why_no_sum
    from streamborn.models.settings import choose_model
    from streamborn.models.trained import TrainedModel
    from streamborn.plugins import Capability
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.collector import Collector
    from streamborn.runtime.diagnosis import check_something_was_labelled, give_warnings
    from streamborn.runtime.inputs import read_all
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.state.model_file import write_model

    started = time.monotonic()
    if not (inputs or classes or (options and path.exists())):
        raise SettingsError("give some INPUT to learn, or the names of the classes with --classes")
    arguments.check_output(path)
    existed = path.exists()
    stored = arguments.model_from(path) if existed else None
    reading = reading.with_defaults(stored.fields if stored else None)
    sources = reading.sources(inputs or [], copies="read" if again else "skip")
    settings = arguments.model_settings(options, reading, classes, multi_label)
    if type_:
        settings["type"] = type_
    model = stored.adjusted(settings) if stored else TrainedModel.new(choose_model(settings))
    model.plugin.require_support(Capability.SAVE)
    if epochs:
        model.plugin.require_support(Capability.EPOCHS)
    if inputs:
        model.teach_from(reading.fields)
    outcome = f"{'Updated' if existed else 'Created'} {path}, a {name_of(model.plugin)} model"

    # Evidence for each class's threshold is too slow to gather one document at a time.
    classifier = Classifier(model, gathers_all=model.learner.distributions_limit() > 1)
    collector = Collector(classifier) if epochs else None
    pipeline = Pipeline(reading.fields, classifier, collector)
    order = LabelOrder()
    pipeline.order = order
    try:
        with progress("Reading" if epochs else "Learning") as watch:
            read_all(sources, pipeline, watch, shuffle=shuffle, ranges=model.ranges, again=again)
    except SourceError as error:
        error.add_note("--again learns all of it, on top of what the model has.")
        raise
    if classes and model is not stored and not pipeline.stats.read:
        model.learner.flush()
        write_model(path, model.to_file())
        if not model.learner.encoder():
            warn("Words learn little from names alone. The type semantic knows what they mean.")
        say(f"{outcome}, from the names of {len(settings['classes']):,} classes.")
        return
    if existed and not pipeline.stats.read:
        if stored and model.saved_settings() != stored.saved_settings():
            write_model(path, model.to_file())
            say(f"Nothing new, so only the options of {path} have changed.")
        else:
            say(f"Nothing new, so {path} is unchanged. --again learns the inputs once more.")
        return
    check_something_was_labelled(pipeline)
    give_warnings(pipeline, with_label=True)
    if not reading.fields.decimal and pipeline.parser().commas.are_the_rule():
        model.fields = reading.fields.model_copy(update={"decimal": ","})
        say("The numbers have decimal commas, so this model will read 2.500 as 2500 from now on.")
    if epochs and collector:
        passes = model.learner.epochs(batch_of(collector.documents))
        with progress("Learning") as watch:
            for done, _ in enumerate(islice(passes, epochs), 1):
                watch(pipeline.stats, done / epochs)
    elif order.is_sorted() and why_no_sum(model):
        warn("The input is sorted by label, or nearly. This model learns better with --shuffle.")
    if not (order.is_sorted() or (again and existed)):  # either makes predictions look too good
        model.evidence = classifier.scorer.policy.evidence()
    model.learner.flush()
    write_model(path, model.to_file())
    summarize(pipeline.stats, started, predicted=False, learned=True)
    say(f"{outcome}.")
