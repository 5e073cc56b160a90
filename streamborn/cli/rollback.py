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
        bool, Option("--force", help="Even past a forget, or labels that came over HTTP.")
    ] = False,
) -> None:
    """Return to an earlier version of a job's model."""
    from streamborn.retrain.undoing import roll_back

    version = roll_back(arguments.state_folder_of(job_file), to, force)
    say(f"Version {version.number} is current again, and all that was learned since is undone.")
    say(
        "The next retrain reads those inputs again, unless `streamborn retrain --skip` comes first."
    )
