"""streamborn suspects"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from streamborn._errors import RecordError
from streamborn.cli import arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import counted, print_lines, say

if TYPE_CHECKING:
    from streamborn.plugins import Label
    from streamborn.runtime.inputs import InputOptions


@reads_files
def suspects(
    reading: "InputOptions",
    inputs: Annotated[list[str], Argument(metavar="INPUT... | JOB")],
    limit: Annotated[int, Option(metavar="N", min=1, help="The most labels to print.")] = 100,
    type_: Annotated[
        str | None,
        Option("--type", metavar="TYPE", help="The type that judges.  [default: hybrid]"),
    ] = None,
    multi_label: arguments.MultiLabel = False,
    options: arguments.ModelOptions = None,
) -> None:
    """List the labels of a file or a job that are likely wrong, the likeliest first."""
    from streamborn.cli.job_documents import job_among, model_of, search_job
    from streamborn.cli.progress import progress
    from streamborn.documents.labels import tags_of
    from streamborn.evaluation.suspects import SuspectSearch
    from streamborn.models.capabilities import check_fields
    from streamborn.models.settings import choose_model
    from streamborn.runtime.diagnosis import check_something_was_labelled, give_warnings
    from streamborn.runtime.inputs import read_all
    from streamborn.runtime.pipeline import Pipeline

    job = job_among(inputs)
    model = model_of(job) if job else None
    if model:
        reading = reading.with_defaults(model.fields)
        multi_label = model.learner.multi_label
    settings = arguments.model_settings(options, reading, multi_label=multi_label)
    plugin = choose_model(settings | ({"type": type_} if type_ else {}))
    check_fields(plugin, reading.fields)
    multi_label = bool(settings.get("multi_label"))
    search = SuspectSearch(plugin, limit)
    if job and model:
        search_job(job, model, search, labelled=True)
    else:
        pipeline = Pipeline(reading.fields, stage=search, multi_label=multi_label)
        with progress("Reading") as watch:
            read_all(reading.sources(inputs), pipeline, watch)
        check_something_was_labelled(pipeline)
        give_warnings(pipeline, with_label=True)
    try:
        found = search.suspects()
    except RecordError as error:
        say(f"There are no suspects: {error}.")
        return

    def spelled(label: "Label | None") -> Any:
        return list(tags_of(label)) if multi_label else label

    print_lines(
        {"id": d.id, "label": spelled(d.label), "suggested": spelled(suggested), "text": d.text}
        for d, suggested, _ in found
    )
    say(f"Listed {counted(len(found), 'suspect')} among {counted(search.labelled, 'label')}.")
