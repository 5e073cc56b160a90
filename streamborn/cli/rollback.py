"""streamborn rollback"""

from typing import Annotated

from typer import Option

from streamborn.cli import arguments
from streamborn.cli.terminal import say


def rollback(
    job_file: arguments.JobFile,
    to: Annotated[
        int | None, Option(metavar="N", help="The version.  [default: the one before the current]")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Even past a forget, or if it refuses a kept label.")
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
            f"as version {with_labels}. All that came from the sources since is undone."
        )
    else:
        say(f"Version {version.number} is current again, and all that was learned since is undone.")
    say(
        "The next retrain reads those inputs again, unless `streamborn retrain --skip` comes first."
    )
