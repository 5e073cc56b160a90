"""streamborn topics"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamborn._errors import RecordError, SettingsError
from streamborn.cli import arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import counted, print_lines, say

if TYPE_CHECKING:
    from streamborn.evaluation.topics import TopicSearch
    from streamborn.runtime.inputs import InputOptions


@reads_files
def topics(
    reading: "InputOptions",
    inputs: Annotated[list[str], Argument(metavar="JOB | INPUT...")],
    path: Annotated[
        Path | None, Option("--model", "-m", metavar="MODEL", help=arguments.MODEL_HELP)
    ] = None,
    unknown: Annotated[
        float,
        Option(metavar="SHARE", help="The share of ordinary texts that may be taken for unknown."),
    ] = 0.05,
    limit: Annotated[int, Option(metavar="N", min=1, help="The most groups to print.")] = 50,
    options: arguments.ModelOptions = None,
) -> None:
    """Group the documents that a model does not know, to find new classes.

    `topics JOB` looks at a job's unlabelled documents, and `topics INPUT -m MODEL` at a file's.
    """
    if not 0 < unknown <= 0.5:
        raise SettingsError("--unknown must lie above 0, and be at most 0.5")
    try:
        search = _search(reading, inputs, path, unknown, options)
        found = search.topics()
    except RecordError as error:
        say(f"There are no topics: {error}.")
        return
    print_lines({"size": len(ids), "words": words, "ids": ids} for words, ids in found[:limit])
    sample = search.unknown
    grouped = sum(len(each.ids) for each in found)
    among = counted(sample.count, "unknown document")
    if len(sample.documents) < sample.count:
        among = f"a sample of {len(sample.documents):,} of the {among}"
    say(f"Found {counted(len(found), 'group')} in {among}. The groups hold {grouped:,} of them.")
    if len(found) > limit:
        say(f"Only the largest {limit:,} are printed; --limit changes that.")


def _search(
    reading: "InputOptions",
    inputs: list[str],
    path: Path | None,
    share: float,
    options: list[str] | None,
) -> "TopicSearch":
    from streamborn.cli.job_documents import job_among, model_of, search_job
    from streamborn.cli.progress import progress
    from streamborn.evaluation.topics import TopicSearch
    from streamborn.runtime.inputs import read_all
    from streamborn.runtime.pipeline import Pipeline

    job = job_among(inputs)
    if job and not path:
        model = model_of(job)
        search = TopicSearch(model, share)
        search_job(job, model, search, labelled=False)
        return search
    if job or not path:
        raise SettingsError("give either a JOB, or INPUT... -m MODEL")
    model = arguments.model_from(path).adjusted(arguments.model_settings(options, reading))
    reading = reading.with_defaults(model.fields)
    search = TopicSearch(model, share)
    with progress("Reading") as watch:
        read_all(
            reading.sources(inputs), Pipeline(reading.fields, search.classifier, search), watch
        )
    return search
