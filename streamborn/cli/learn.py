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
    from streamborn.cli.progress import progress, summarize
    from streamborn.documents.parser import Parser
    from streamborn.learning.classifier import Classifier
    from streamborn.learning.labels import LabelOrder
    from streamborn.learning.policy import AnswerPolicy
    from streamborn.learning.processor import DocumentCollector, ModelProcessor
    from streamborn.learning.scorer import PredictionScorer
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.inputs import drain
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.storage.model_file import write_model

    started = time.monotonic()
    if not (inputs or classes or (options and path.exists())):
        raise SettingsError("give some INPUT to learn, or the names of the classes with --classes")
    arguments.check_output(path)
    stored = arguments.model_from(path) if (existed := path.exists()) else None
    reading = reading.with_defaults(stored.fields if stored else None)
    sources = reading.sources(inputs or [], copies="read" if again else "skip")
    settings = arguments.model_settings(options, reading, classes, multi_label)
    settings |= {"type": type_} if type_ else {}
    classifier = stored.adjusted(settings) if stored else Classifier.new(settings)
    for method in ("dump", "epochs") if epochs else ("dump",):
        classifier.model.require_support(method)
    if inputs:
        classifier.teach_from(reading.fields)
    outcome = f"{'Updated' if existed else 'Created'} {path}, a {name_of(classifier.model)} model"

    scorer = PredictionScorer(
        AnswerPolicy(None, classifier.evidence, gathers_all=bool(classifier.core))
    )
    processor = DocumentCollector(classifier) if epochs else ModelProcessor(classifier, scorer)
    processor.order, pipeline = (
        (order := LabelOrder()),
        Pipeline(Parser(reading.fields, True, classifier.multi_label), processor),
    )
    try:
        with progress("Reading" if epochs else "Learning") as watch:
            drain(sources, pipeline, watch, shuffle, ranges=classifier.ranges, again=again)
    except SourceError as error:
        error.add_note("--again learns all of it, on top of what the model has.")
        raise
    if classes and classifier is not stored and not pipeline.stats.read:
        classifier.flush()
        write_model(path, classifier.to_file())
        if not classifier.embedder():
            warn("Words learn little from names alone. The type semantic knows what they mean.")
        say(f"{outcome}, from the names of {len(settings['classes']):,} classes.")
        return
    if existed and not pipeline.stats.read:
        if stored and classifier.saved_settings() != stored.saved_settings():
            write_model(path, classifier.to_file())
            say(f"Nothing new, so only the options of {path} have changed.")
        else:
            say(f"Nothing new, so {path} is unchanged. --again learns the inputs once more.")
        return
    pipeline.check_something_was_labelled()
    pipeline.give_warnings(with_label=True)
    if epochs and isinstance(processor, DocumentCollector):
        with progress("Learning") as watch:
            for done, _ in enumerate(islice(classifier.epochs(processor.documents), epochs), 1):
                watch(pipeline.stats, done / epochs)
    elif order.is_sorted() and classifier.why_no_sum():
        warn("The input is sorted by label, or nearly. This model learns better with --shuffle.")
    if not (order.is_sorted() or (again and existed)):  # either makes predictions look too good
        classifier.evidence = scorer.policy.evidence()
    classifier.flush()
    write_model(path, classifier.to_file())
    summarize(pipeline.stats, started, predicted=False, learned=True)
    say(f"{outcome}.")
