"""streamborn evaluate"""

import json
from functools import partial
from typing import Annotated, Any

from typer import Option

from streamborn._errors import SettingsError
from streamborn.cli import arguments
from streamborn.cli.terminal import counted, print_table, say, warn

_COLUMNS = {
    "type": ("type", ""),
    "documents": ("documents", ","),
    "accuracy": ("accuracy", ".1%"),
    "macro_f1": ("macro F1", ".1%"),
    "calibration_error": ("calibration error", ".3f"),
    "coverage": ("coverage", ".1%"),
    "answered_accuracy": ("of answers", ".1%"),
    "documents_per_second": ("docs/s", ",.0f"),
}


def evaluate(
    inputs: arguments.Inputs,
    types: Annotated[
        str, Option("--type", metavar="TYPE,TYPE", help="Model types, or the baseline naive-bayes.")
    ] = "hybrid",
    test: Annotated[
        str | None, Option(metavar="FILE", help="Learn the inputs first, and score only this file.")
    ] = None,
    delay: Annotated[
        int, Option(metavar="N", min=0, max=2**31, help="Let each label come N documents late.")
    ] = 0,
    target_precision: Annotated[
        float | None, Option(metavar="P", help="Abstain as a job with this setting would.")
    ] = None,
    options: arguments.ModelOptions = None,
    as_json: arguments.AsJson = False,
    text: arguments.TextFields = None,
    label: arguments.LabelField = None,
    id_: arguments.IdField = None,
) -> None:
    """Measure how well new models would do on labelled documents.

    Each document is predicted and then learned, unless --test is given.
    """
    from streamborn.cli.progress import progress
    from streamborn.evaluation.contest import Contest
    from streamborn.runtime.inputs import drain, files_of, sources_for
    from streamborn.runtime.pipeline import Pipeline

    if delay and test is not None:
        raise SettingsError("--delay has no meaning with --test, which learns everything first")
    if target_precision is not None and not 0 < target_precision < 1:
        raise SettingsError("--target-precision must lie between 0 and 1, as 0.97 does")
    training = sources_for(inputs)
    passes = [("Evaluating", training, True, True)]
    if test is not None:
        testing = sources_for([test])
        passes = [("Learning", training, True, False), ("Testing", testing, False, True)]
        if files_of(training) & files_of(testing):
            warn("the test file is among the inputs, so the scores will be too high.")
    names = [name.strip() for name in types.split(",")]
    contest = Contest(names, arguments.options_from(options), delay, target_precision)
    read = rejected = 0
    for action, sources, learn, score in passes:
        step = partial(contest.step, learn=learn, score=score)
        pipeline = Pipeline(arguments.fields_from(text, label, id_), step)
        with progress(action) as watch:
            drain(sources, pipeline, watch)
        contest.flush()
        pipeline.check_something_was_labelled()
        pipeline.warn_of_unseen_fields(with_label=True)
        read, rejected = read + pipeline.tally.read, rejected + pipeline.tally.rejected

    if delay >= read:
        warn("--delay is as long as the input, so nothing was learned in time.")
    method = "predicted each before learning it" if test is None else f"scored only {test}"
    say(f"Read {counted(read, 'record')} ({rejected:,} rejected), and {method}.")
    _print_results(contest.results(), as_json)


def _print_results(results: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(results, indent=2))
        return
    rows = [[format(row[key], style) for key, (_, style) in _COLUMNS.items()] for row in results]
    print_table([header for header, _ in _COLUMNS.values()], rows, numbers=range(1, len(_COLUMNS)))
