"""streamborn evaluate"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamborn._errors import SettingsError
from streamborn.cli import answering, arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import counted, percent, print_table, say, warn

if TYPE_CHECKING:
    from collections.abc import Sequence

    from streamborn.answers.label_checks import LabelOrder
    from streamborn.documents.document import Outcome
    from streamborn.evaluation.comparison import ModelRun, Phase
    from streamborn.evaluation.suspects import SuspectSearch
    from streamborn.plugins import Source
    from streamborn.runtime.inputs import InputOptions
    from streamborn.runtime.pipeline import Pipeline

_COLUMNS = {
    "type": ("type", ""),
    "documents": ("documents", ","),
    "rejected": ("rejected", ","),
    "accuracy": ("accuracy", ".1%"),
    "top_accuracy": ("right in top K", ".1%"),
    "micro_f1": ("micro F1", ".1%"),
    "macro_f1": ("macro F1", ".1%"),
    "calibration_error": ("calibration error", ".3f"),
    "coverage": ("coverage", ".1%"),
    "answered_accuracy": ("right if answered", ".1%"),
    "documents_per_second": ("docs/s", ",.0f"),
}
_SORTED = "The input is sorted by label, or nearly, which distorts the accuracy. Add --shuffle."


@reads_files
def evaluate(
    reading: "InputOptions",
    inputs: arguments.Inputs,
    types: Annotated[
        str | None,
        Option(
            "--type",
            metavar="TYPE,TYPE",
            help="Model types, or the baseline naive-bayes.  [default: hybrid]",
        ),
    ] = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Learn the inputs first, and score only this file.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page of plots and mistakes.")
    ] = None,
    per_class: Annotated[
        bool, Option("--per-class", help="Add each class's precision and recall.")
    ] = False,
    shuffle: arguments.Shuffle = False,
    delay: Annotated[
        int, Option(metavar="N", min=0, max=2**31, help="Let each label come N documents late.")
    ] = 0,
    top: answering.Top = 0,
    min_probability: answering.MinProbability = 0,
    unknown: answering.Unknown = None,
    target_precision: answering.TargetPrecision = None,
    target_recall: answering.TargetRecall = None,
    multi_label: arguments.MultiLabel = False,
    options: arguments.ModelOptions = None,
    classes: arguments.Classes = None,
    as_json: arguments.AsJson = False,
) -> None:
    """Measure how well new models would do on labelled documents.

    Each document is predicted and then learned, unless --test is given.
    """
    from streamborn.answers.label_checks import LabelOrder
    from streamborn.evaluation.comparison import ModelRun, Phase, plugins_for
    from streamborn.models.settings import default_type
    from streamborn.runtime.inputs import files_of

    if delay and test is not None:
        raise SettingsError("--delay has no meaning with --test, which learns everything first")
    answers = answering.answers_from(
        target_precision, target_recall, top=top, min_probability=min_probability, unknown=unknown
    )
    training = reading.sources(inputs)
    testing = reading.sources([] if test is None else [test])
    if report:
        arguments.check_output(report, files_of([*training, *testing]))
    settings = arguments.model_settings(options, reading, classes, multi_label)
    names = [name.strip() for name in (types or default_type(settings)).split(",")]
    runs = [ModelRun(each, answers, delay, bool(report)) for each in plugins_for(names, settings)]
    for run in runs:
        run.model.teach_from(reading.fields)
        if reading.fields.vector and not run.model.learner.encoder():
            warn(f"{run.name} takes no vectors, so it is scored on the words alone.")

    search = None
    if report:
        from streamborn.evaluation.report.page import search_for_report

        search = search_for_report(runs[0])
    order = LabelOrder()
    phase = Phase.TRAINING if testing else Phase.STREAM
    pipeline = _run_phase(runs, phase, training, reading, search, order=order, shuffle=shuffle)
    stats = pipeline.stats
    if testing:
        stats.add(_run_phase(runs, Phase.TEST, testing, reading, search, after=pipeline).stats)
    for run in runs:
        run.classifier.warn()

    warnings = []
    if order.is_sorted():
        warnings.append(_SORTED)
    if delay >= stats.read:
        warnings.append("--delay is as long as the input, so nothing was learned in time.")
    if files_of(training) & files_of(testing):
        warnings.append("The test file is among the inputs, so the scores are too high.")
    for warning in warnings:
        warn(warning)
    how = "predicted each before learning it" if test is None else f"scored only {test}"
    unused = f"{stats.rejected:,} rejected"
    if stats.accepted > stats.labelled:
        unused += f", {stats.accepted - stats.labelled:,} unlabelled"
    method = f"Read {counted(stats.read, 'record')} ({unused}), and {how}."
    say(method)

    per_class = per_class or runs[0].model.learner.multi_label or bool(answers.classes)
    if as_json:
        _print_json(runs, per_class)
    else:
        _print_tables(runs, per_class)
    if report and search:
        from streamborn.evaluation.report.page import render
        from streamborn.state.atomic import write_atomically

        title = ", ".join(Path(each).name or each for each in inputs)
        write_atomically(report, render(runs, title, method, warnings, search))
        say(f"Wrote {report}.")


def _run_phase(
    runs: "list[ModelRun]",
    phase: "Phase",
    sources: "list[Source]",
    reading: "InputOptions",
    search: "SuspectSearch | None",
    *,
    order: "LabelOrder | None" = None,
    shuffle: bool = False,
    after: "Pipeline | None" = None,
) -> "Pipeline":
    from streamborn.cli.progress import progress
    from streamborn.evaluation.comparison import Comparison
    from streamborn.runtime.diagnosis import check_something_was_labelled, give_warnings
    from streamborn.runtime.inputs import read_all
    from streamborn.runtime.sinks import Outputs

    comparison = Comparison(runs, phase, also=search)
    pipeline = comparison.pipeline(reading.fields)
    pipeline.order = order
    if after:
        pipeline.variants = after.variants
    log = Outputs({})

    def write(outcomes: "Sequence[Outcome]") -> None:
        comparison.note_rejects(outcomes)
        log.write(outcomes)

    with progress("Testing" if after else "Learning") as watch:
        read_all(sources, pipeline, watch, write, shuffle=shuffle)
    comparison.flush()
    check_something_was_labelled(pipeline)
    give_warnings(pipeline, with_label=True)
    return pipeline


def _print_json(runs: "list[ModelRun]", per_class: bool) -> None:
    print(json.dumps([each.result(per_class) for each in runs], indent=2))


def _print_tables(runs: "list[ModelRun]", per_class: bool) -> None:
    results = [each.result() for each in runs]
    columns = {key: column for key, column in _COLUMNS.items() if key in results[0]}
    has_rejects = "rejected" in columns
    rows = [[format(row[key], style) for key, (_, style) in columns.items()] for row in results]
    print_table([header for header, _ in columns.values()], rows, numbers=range(1, len(columns)))
    if not per_class:
        return
    scores = [each.scores.by_class() for each in runs]
    headers = ["class", "documents", *(["rejected"] if has_rejects else [])]
    headers += [f"{each.name} {what}" for each in runs for what in ("precision", "recall")]
    rows = []
    for label, first in scores[0].items():
        if not (first.documents or first.rejected):
            continue
        row = [label, f"{first.documents:,}", *([f"{first.rejected:,}"] if has_rejects else [])]
        for each in scores:
            row += [percent(each[label].precision), percent(each[label].recall)]
        rows.append(row)
    print()
    print_table(headers, rows, numbers=range(1, len(headers)))
