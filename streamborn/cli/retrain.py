"""streamborn retrain"""

import time
from contextlib import chdir
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamborn._errors import SettingsError, StreambornError
from streamborn.cli import arguments
from streamborn.cli.terminal import percent, print_table, say

if TYPE_CHECKING:
    from streamborn.answers.scores import Scores
    from streamborn.retrain.retraining import Conclusion
    from streamborn.settings.job import Job

_SKIP = "`streamborn retrain --skip` marks them as read."


def retrain(
    job_file: arguments.JobFile,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Rebuild the model from all that the source holds.")
    ] = False,
    skip: Annotated[
        bool, Option("--skip", help="Only mark the refused or rolled-back inputs as read.")
    ] = False,
) -> None:
    """Learn what is new, and promote the model unless it is worse."""
    from streamborn.cli.progress import progress, summarize
    from streamborn.retrain import retraining, undoing
    from streamborn.settings.job import read_job

    if skip and from_scratch:
        raise SettingsError("--skip and --from-scratch do not go together")
    started = time.monotonic()
    job = read_job(job_file)
    if skip:
        with chdir(job_file.parent):
            inputs = undoing.skip(job)
        say(f"Skipped {inputs}. The model is unchanged.")
        return

    with chdir(job_file.parent), progress("Retraining") as watch:
        result = retraining.retrain(job, from_scratch, watch)
    if result.stats.read:
        summarize(result.stats, started, predicted=False, learned=True)
    _conclude(result, job, from_scratch)


def _conclude(result: "Conclusion", job: "Job", from_scratch: bool) -> None:
    stats, inputs, version, verdict, is_first = result
    if verdict and verdict.current and not verdict.passes:
        _print_by_class(verdict.current, verdict.candidate)
        raise StreambornError(
            f"accuracy on the validation file fell from {verdict.current.accuracy():.2%} to "
            f"{verdict.candidate.accuracy():.2%}, which is more than max_drop "
            f"({job.retrain.max_drop:g}). The current model stays.\n"
            f"The new inputs are {inputs}." + ("" if from_scratch else f" {_SKIP}")
        )
    if version:
        say(f"Promoted version {version}" + (f", which has learned {inputs}." if inputs else "."))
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
