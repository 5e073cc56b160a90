"""streamborn retrain"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamborn._errors import SettingsError, StreambornError
from streamborn.cli import arguments
from streamborn.cli.terminal import counted, percent, print_table, say

if TYPE_CHECKING:
    from streamborn.answers.scores import Scores
    from streamborn.retrain.rebuilding import RebuildReport
    from streamborn.retrain.retraining import Conclusion
    from streamborn.settings.job import Job

_SKIP = "`streamborn retrain --skip` marks them as read."


def retrain(
    job_file: arguments.JobFile,
    from_scratch: Annotated[
        bool,
        Option("--from-scratch", help="Rebuild the model from the sources and the stored labels."),
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Rebuild even if some of what it has learned would be lost.")
    ] = False,
    type_: Annotated[
        str | None, Option("--type", metavar="TYPE", help="Rebuild a state folder as this type.")
    ] = None,
    options: arguments.ModelOptions = None,
    skip: Annotated[
        bool, Option("--skip", help="Never learn the inputs that were refused or rolled back.")
    ] = False,
) -> None:
    """Learn what is new, and put the new model to use unless it is worse.

    --from-scratch also works while the job runs, which then changes over to the new model.
    """
    from streamborn.cli.jobs import opened_job, take_in_any_journal
    from streamborn.cli.progress import progress, summarize
    from streamborn.models.settings import switched
    from streamborn.retrain import rebuilding, retraining, undoing

    changes = arguments.options_from(options) | ({"type": type_} if type_ else {})
    if skip and from_scratch:
        raise SettingsError("--skip and --from-scratch do not go together")
    if (force or changes) and not from_scratch:
        raise SettingsError("--force, --type and --set are for a rebuild, so add --from-scratch")
    started = time.monotonic()
    take_in_any_journal(job_file)
    if changes and not job_file.is_dir():
        raise SettingsError(f"change [model] in {job_file}, and leave out --type and --set")
    with opened_job(job_file) as written:
        job = written
        if skip:
            say(f"Skipped {undoing.skip(job)}. The model is unchanged.")
            return
        if changes:
            job = job.with_model(switched({"type": "hybrid"} | job.model, changes))
        with progress("Retraining") as watch:
            report = rebuilding.rebuild(job, watch, force) if from_scratch else None
            result = report.conclusion if report else retraining.retrain(job, watch)
    if result.stats.read:
        summarize(result.stats, started, predicted=False, learned=True, with_accuracy=not report)
    if report:
        _print_trials(report, has_teacher=job.teacher is not None)
    _conclude(result, job, from_scratch)
    if report and report.was_taken_up:
        say("The running job answers with it now.")
    if changes:
        say("If the job has a job file, make the same change to its [model].")


def mend(job_file: Path) -> None:
    """Rebuild a job's model as it stands, so that it keeps no trace of what was taken out."""
    from streamborn.cli.jobs import opened_as_it_stands
    from streamborn.cli.progress import progress
    from streamborn.retrain.rebuilding import rebuild

    with opened_as_it_stands(job_file) as job, progress("Rebuilding") as watch:
        report = rebuild(job, watch, only_mends=True)
    say(f"The model was rebuilt from the {counted(report.new.labels, 'other label')}.")


def _print_trials(report: "RebuildReport", has_teacher: bool) -> None:
    """A teacher's labels are not the truth, so with those there is no accuracy."""
    if not report.new.labels:
        return
    trials = {"old": report.old, "new": report.new}
    rows = [
        [name, trial.type, f"{trial.labels:,}", percent(trial.right / trial.labels)]
        for name, trial in trials.items()
        if trial and trial.labels
    ]
    figure = "agreement" if has_teacher else "accuracy"
    print_table(["settings", "type", "labels", figure], rows, numbers=[2, 3])
    unchanged = " The settings are unchanged." if report.old and not report.has_new_settings else ""
    say(f"Each label was predicted before it was learned.{unchanged}")


def _conclude(result: "Conclusion", job: "Job", from_scratch: bool) -> None:
    stats, inputs, version, verdict, is_first = result
    if verdict and verdict.current and not verdict.passes:
        _print_by_class(verdict.current, verdict.candidate)
        raise StreambornError(
            f"accuracy on the validation file fell from {verdict.current.accuracy():.2%} to "
            f"{verdict.candidate.accuracy():.2%}, which is more than max_drop "
            f"({job.retrain.max_drop:g}). The current model stays.\n"
            + (f"The new inputs are {inputs}." if inputs else "")
            + ("" if from_scratch else f" {_SKIP}")
        )
    if version:
        has_inputs = inputs and not from_scratch
        say(
            f"Promoted version {version}"
            + (f", which has learned {inputs}." if has_inputs else ".")
        )
        if verdict:
            before = f", and was {verdict.current.accuracy():.2%}" if verdict.current else ""
            say(f"Accuracy on the validation file is {verdict.candidate.accuracy():.2%}{before}.")
    elif not stats.read and from_scratch:
        raise StreambornError('the source has nothing to rebuild from. Is its start "latest"?')
    elif not stats.read:
        say(
            "Nothing new, and no model yet." if is_first else "Nothing new. The model is unchanged."
        )
    elif not (stats.accepted or stats.labels):
        hint = "" if is_first or from_scratch else f" {_SKIP}"
        raise StreambornError(f"every record was rejected, of {inputs}.{hint}")
    elif is_first or from_scratch:
        raise StreambornError(f"no record has a label to learn, of {inputs}")
    else:
        say("Nothing new has a label. The model is unchanged.")


def _print_by_class(current: "Scores", candidate: "Scores") -> None:
    old = current.by_class()
    new = candidate.by_class()
    rows = [
        [label, f"{scores.documents:,}", percent(scores.recall), percent(new[label].recall)]
        for label, scores in old.items()
        if scores.documents
    ]
    documents = sum(each.documents for each in old.values())
    rows.append(
        ["(all)", f"{documents:,}", *map(percent, (current.accuracy(), candidate.accuracy()))]
    )
    print_table(["class", "documents", "current model", "candidate"], rows, numbers=[1, 2, 3])
