"""streamborn backup"""

from pathlib import Path
from typing import Annotated

from typer import Option

from streamborn._errors import SettingsError
from streamborn.cli import arguments
from streamborn.cli.terminal import say


def backup(
    job_file: arguments.JobFile,
    target: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="A new or an empty folder.")
    ],
) -> None:
    """Copy a job's state folder, also while the job runs.

    The copy is a state folder, with every label that the job had acknowledged by now.
    """
    from streamborn.cli.jobs import state_folder_of, take_in_any_journal
    from streamborn.runtime.commands import send_command
    from streamborn.state.backup import back_up, check_target
    from streamborn.state.commands import TakeCheckpoint
    from streamborn.state.shards import has_shards

    folder = state_folder_of(job_file)
    if not (has_shards(folder.path) or folder.last().model_number):
        raise SettingsError(f"there is nothing to back up: {folder.path} has no checkpoint")
    check_target(folder, target)
    if has_shards(folder.path):
        back_up(folder, target, with_journal=False)
    elif folder.is_running():
        send_command(folder, TakeCheckpoint(), {})
        back_up(folder, target, with_journal=False)
    else:
        take_in_any_journal(job_file)
        with folder.locked(for_the_job=True):
            back_up(folder, target, with_journal=True)
    say(f"{target} is a copy of {folder.path}. It holds documents, which `forget` will not reach.")
