"""streamborn predict"""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from streamborn.cli import arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import say

if TYPE_CHECKING:
    from streamborn.runtime.inputs import Reading

_EXPLAINED_WORDS = 5


@reads_files
def predict(
    reading: "Reading",
    path: Annotated[Path, Option("--model", "-m", metavar="MODEL", help=arguments.MODEL_HELP)],
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT", help=arguments.INPUT_HELP)
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add the words that decided.")] = False,
    format_: Annotated[Literal["json", "csv"], Option("--format", help="What to print.")] = "json",
    options: arguments.ModelOptions = None,
) -> None:
    """Print a prediction for each document, and learn nothing.

    With no INPUT, it reads standard input.
    """
    from streamborn.cli.progress import progress, summarize
    from streamborn.plugins import Sink
    from streamborn.plugins.registry import resolve
    from streamborn.runtime.inputs import drain
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.runtime.steps import predicting

    started, sources = time.monotonic(), reading.sources(inputs or ["-"])
    learner = arguments.model_from(path).learner.adjusted(arguments.options_from(options))
    step = predicting(learner, learn=False, explain=_EXPLAINED_WORDS * explain)
    output = resolve(Sink, {"type": "stdout", "codec": format_}).open(None)
    pipeline = Pipeline(reading.fields, step, output)
    if not inputs and sys.stdin.isatty():
        say("Type one document a line, and Ctrl-D to end.")
    with progress("Predicting", show=not sys.stdout.isatty()) as watch:
        drain(sources, pipeline, watch)
    pipeline.give_warnings(with_label="label" in reading.fields.model_fields_set)
    summarize(pipeline.tally, started, predicted=True, learned=False)
