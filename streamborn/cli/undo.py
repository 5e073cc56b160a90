"""streamborn undo"""

from datetime import datetime
from typing import Annotated
from unicodedata import normalize

from typer import Option

from streamborn._errors import SettingsError, StreambornError
from streamborn.cli import arguments
from streamborn.cli.terminal import counted, say, warn


def undo(
    job_file: arguments.JobFile,
    by: Annotated[
        str | None,
        Option(metavar="NAME", help="Take back the labels that were posted with this `by`."),
    ] = None,
    since: Annotated[
        str | None,
        Option(
            metavar="TIME", help="Take back the labels from this time on, as in 2026-01-31T09:00."
        ),
    ] = None,
) -> None:
    """Take back all the labels of one person or client, or all since a time.

    Each document gets back the label that it had before, and the model is rebuilt without them.
    """
    from streamborn.cli.jobs import opened_folder
    from streamborn.cli.retrain import mend
    from streamborn.runtime.commands import send_command
    from streamborn.state.commands import TakeBack

    name = normalize("NFC", by.strip()) if by else None
    if not (name or since):
        raise SettingsError("give --by NAME, --since TIME, or both")
    command = TakeBack(name, _seconds(since) if since else None)
    with opened_folder(job_file) as (folder, model):
        reply = send_command(folder, command, model)
    if reply.failure:
        raise SettingsError(reply.failure)
    if reply.count:
        say(f"Took back the labels of {counted(reply.count, 'document')}.")
    else:
        say("No document has such a label now.")
    if not reply.needs_rebuild:  # with nothing new to take back, the last try may have been killed
        return
    try:
        mend(job_file)
    except StreambornError as error:
        warn(f"The model has unlearned what it can of them, but was not rebuilt: {error}")


def _seconds(spelled: str) -> float:
    """A time with no zone is this machine's."""
    try:
        return datetime.fromisoformat(spelled.strip().upper()).timestamp()
    except ValueError:
        raise SettingsError(
            f"--since: {spelled!r} is no time. Write it as 2026-01-31, 2026-01-31T09:00 or, in "
            "UTC, 2026-01-31T09:00Z."
        ) from None
