"""streamborn rollback"""

from typing import Annotated

from typer import Option

from streamborn.cli import arguments
from streamborn.cli.terminal import say, warn


def rollback(
    job_file: arguments.JobFile,
    to: Annotated[
        int | None, Option(metavar="N", help="The version.  [default: the one before the current]")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Go back even if that undoes a `forget`, or loses a label.")
    ] = False,
) -> None:
    """Return to an earlier version of a job's model."""
    from streamborn.cli.jobs import opened_folder
    from streamborn.retrain.undoing import roll_back

    with opened_folder(job_file) as (folder, model):
        version, with_labels = roll_back(folder, to, force, model)
    if with_labels:
        say(
            f"Version {version.number} has learned the labels that were kept since, and is current "
            f"as version {with_labels}."
        )
    else:
        say(f"Version {version.number} is current again.")
    model_type = folder.current_model().settings["type"]
    if model_type != model.get("type", model_type):
        warn(f"Its type is {model_type}, so set that in the [model] of any job file.")
    if any(folder.last().source_positions().values()):
        say(
            "All that the sources have taught since is undone. The next retrain reads those inputs "
            "again, unless `streamborn retrain --skip` comes first."
        )
