"""streamborn predict"""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from streamborn.cli import answering, arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import say

if TYPE_CHECKING:
    from streamborn.runtime.inputs import InputOptions


@reads_files
def predict(
    reading: "InputOptions",
    path: Annotated[Path, Option("--model", "-m", metavar="MODEL", help=arguments.MODEL_HELP)],
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT", help=arguments.INPUT_HELP)
    ] = None,
    explain: Annotated[
        bool,
        Option(
            "--explain", help="Add the words that decided, and the ids of any nearest examples."
        ),
    ] = False,
    format_: Annotated[Literal["json", "csv"], Option("--format", help="What to print.")] = "json",
    every_line: Annotated[
        bool, Option("--every-line", help="Also print a line for each bad or blank one.")
    ] = False,
    examples: answering.Examples = False,
    top: answering.Top = 0,
    min_probability: answering.MinProbability = 0,
    unknown: answering.Unknown = None,
    target_precision: answering.TargetPrecision = None,
    target_recall: answering.TargetRecall = None,
    keep: answering.Keep = None,
    model_version: answering.ModelVersion = False,
    options: arguments.ModelOptions = None,
) -> None:
    """Print a prediction for each document, and learn nothing.

    With no INPUT, it reads standard input.
    """
    from streamborn.answers.classifier import Classifier
    from streamborn.cli.progress import progress, summarize
    from streamborn.plugins import Sink
    from streamborn.plugins.registry import resolve
    from streamborn.runtime.diagnosis import give_warnings
    from streamborn.runtime.inputs import read_all
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.runtime.sinks import LineForLine, Outputs

    started = time.monotonic()
    answers = answering.answers_from(
        target_precision,
        target_recall,
        top=top,
        min_probability=min_probability,
        unknown=unknown,
        explain=answering.EXPLAINED_WORDS if explain or examples else 0,
        examples=examples,
        model_version=model_version,
    )
    model = arguments.model_from(path).adjusted(arguments.model_settings(options, reading))
    reading = reading._replace(fields=reading.fields.model_copy(update={"keep": tuple(keep or ())}))
    reading = reading.with_defaults(model.fields)
    sources = reading.sources(inputs or ["-"], blank_lines="count")
    classifier = Classifier(model, answers, learns=False)
    blanks = classifier.details.blanks(reading.fields)
    lines = classifier.line_format()
    writer = resolve(Sink, {"type": "stdout", "codec": format_}).open(None)
    outputs = LineForLine(writer, lines, blanks) if every_line else Outputs({"sink": writer}, lines)
    pipeline = Pipeline(reading.fields, classifier)
    if not inputs and sys.stdin.isatty():
        say("Type one document a line, and Ctrl-D to end.")
    with progress("Predicting", show=not sys.stdout.isatty()) as watch:
        read_all(sources, pipeline, watch, outputs.write, holds_rejects=not every_line)
    give_warnings(pipeline, with_label="label" in reading.fields.model_fields_set)
    summarize(pipeline.stats, started, predicted=True, learned=False)
