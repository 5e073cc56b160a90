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
    from streamborn.evaluation.comparison import ModelRun
    from streamborn.runtime.inputs import InputOptions

_COLUMNS = {
    "type": ("type", ""),
    "documents": ("documents", ","),
    "rejected": ("rejected", ","),
    "accuracy": ("accuracy", ".1%"),
    "top_accuracy": ("in top", ".1%"),
    "micro_f1": ("micro F1", ".1%"),
    "macro_f1": ("macro F1", ".1%"),
    "calibration_error": ("calibration error", ".3f"),
    "coverage": ("coverage", ".1%"),
    "answered_accuracy": ("of answers", ".1%"),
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
    from streamborn.cli.progress import progress
    from streamborn.documents.parser import Parser
    from streamborn.evaluation.comparison import ComparingProcessor, ModelComparison
    from streamborn.learning.labels import LabelOrder
    from streamborn.learning.model_settings import default_type
    from streamborn.runtime.inputs import drain, files_of
    from streamborn.runtime.pipeline import Pipeline

    if delay and test is not None:
        raise SettingsError("--delay has no meaning with --test, which learns everything first")
    answers = answering.answers_from(
        target_precision, target_recall, top=top, min_probability=min_probability
    )
    training, testing = reading.sources(inputs), reading.sources([] if test is None else [test])
    if report:
        arguments.check_output(report, files_of([*training, *testing]))
    settings = arguments.model_settings(options, reading, classes, multi_label)
    names = [name.strip() for name in (types or default_type(settings)).split(",")]
    comparison = ModelComparison(names, settings, delay, answers, bool(report))

    for run in comparison.runs:
        run.classifier.teach_from(reading.fields)
        if reading.fields.vector and not run.classifier.embedder():
            warn(f"{run.name} takes no vectors, so it is scored on the words alone.")

    order = LabelOrder()
    labels = list(comparison.runs[0].classifier.labels())
    read = rejected = unlabelled = 0
    for sources in filter(None, (training, testing)):
        learns = sources is training
        processor = ComparingProcessor(comparison.runs, learns, not (learns and testing), labels)
        processor.order = order if learns else None
        pipeline = Pipeline(Parser(reading.fields, True, comparison.multi_label), processor)
        with progress("Learning" if learns else "Testing") as watch:
            drain(sources, pipeline, watch, shuffle=shuffle and learns)
        comparison.flush()
        pipeline.check_something_was_labelled()
        pipeline.give_warnings(with_label=True)
        labels = list(processor.variants.seen)
        unlabelled += pipeline.stats.accepted - pipeline.stats.labelled
        read, rejected = read + pipeline.stats.read, rejected + pipeline.stats.rejected

    for run in comparison.runs:
        run.warn()
    doubts = {
        _SORTED: order.is_sorted(),
        "--delay is as long as the input, so nothing was learned in time.": delay >= read,
        "The test file is among the inputs, so the scores are too high.": files_of(training)
        & files_of(testing),
    }
    for doubt in (warnings := [doubt for doubt, holds in doubts.items() if holds]):
        warn(doubt)
    how = "predicted each before learning it" if test is None else f"scored only {test}"
    unused = f"{rejected:,} rejected" + (f", {unlabelled:,} unlabelled" if unlabelled else "")
    say(method := f"Read {counted(read, 'record')} ({unused}), and {how}.")
    (_print_json if as_json else _print_tables)(
        comparison.runs, per_class or comparison.multi_label or bool(answers.classes)
    )
    if report:
        from streamborn.evaluation.report.page import render
        from streamborn.storage.atomic import write_atomically

        title = ", ".join(Path(each).name or each for each in inputs)
        write_atomically(report, render(comparison.runs, title, method, warnings))
        say(f"Wrote {report}.")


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
