"""streamborn predict"""

import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamborn.cli import arguments
from streamborn.cli.terminal import say

_EXPLAINED_WORDS = 5


def predict(
    path: Annotated[Path, Option("--model", "-m", metavar="MODEL", help=arguments.MODEL_HELP)],
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT", help=arguments.INPUT_HELP)
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add the words that decided.")] = False,
    options: arguments.ModelOptions = None,
    text: arguments.TextFields = None,
    label: arguments.LabelField = None,
    id_: arguments.IdField = None,
) -> None:
    """Print a prediction for each document, and learn nothing.

    With no INPUT, it reads standard input.
    """
    from streamborn.cli.progress import progress, summarize
    from streamborn.plugins import Sink
    from streamborn.plugins.registry import resolve
    from streamborn.runtime.inputs import drain, sources_for
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.runtime.steps import predicting

    started, sources = time.monotonic(), sources_for(inputs or ["-"])
    learner = arguments.model_from(path).learner.adjusted(arguments.options_from(options))
    step = predicting(learner, learn=False, explain=_EXPLAINED_WORDS * explain)
    output = resolve(Sink, "stdout").open(None)
    pipeline = Pipeline(arguments.fields_from(text, label, id_), step, output)
    if not inputs and sys.stdin.isatty():
        say('Type one record a line, such as {"text": "hello"}, and Ctrl-D to end.')
    with progress("Predicting", show=not sys.stdout.isatty()) as watch:
        drain(sources, pipeline, watch)
    pipeline.warn_of_unseen_fields(with_label=label is not None)
    summarize(pipeline.tally, started, predicted=True, learned=False)
