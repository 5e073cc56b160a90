"""streamborn classes"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from unicodedata import normalize

from typer import Argument, Option, Typer

from streamborn._errors import RecordError, SettingsError, StreambornError
from streamborn.cli import arguments
from streamborn.cli.terminal import say, warn

if TYPE_CHECKING:
    from streamborn.state.commands import EditClasses

classes = Typer(
    help="Rename, merge or retire classes, in a model file or in a job, also while it runs.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
_Model = Annotated[Path | None, Option("--model", "-m", metavar="MODEL", help=arguments.MODEL_HELP)]
_Job = Annotated[
    Path | None, Option("--job", metavar="JOB", help="A job file, or its state folder.")
]
_Names = Annotated[list[str], Argument(metavar="CLASS...")]


@classes.command()
def rename(old: str, new: str, model: _Model = None, job: _Job = None) -> None:
    """Give a class another name. A label with the old one goes to it too."""
    _edit([old], new, model, job, is_rename=True)
    say(f"Renamed {old!r} to {new!r}.")


@classes.command()
def merge(
    names: _Names,
    into: Annotated[str, Option(metavar="CLASS", help="A new class, or one that exists.")],
    model: _Model = None,
    job: _Job = None,
) -> None:
    """Make one class of several. A label with an old name goes to it too."""
    _edit(names, into, model, job)
    say(f"Merged {', '.join(map(repr, names))} into {into!r}.")


@classes.command()
def retire(names: _Names, model: _Model = None, job: _Job = None) -> None:
    """Drop a class. It is never answered again, and its labels are rejected."""
    _edit(names, None, model, job)
    say(f"Retired {', '.join(map(repr, names))}.")


def _edit(
    old: list[str], new: str | None, path: Path | None, job: Path | None, is_rename: bool = False
) -> None:
    from streamborn.settings.job_file import read_tables
    from streamborn.state.commands import EditClasses

    if (job is None) == (path is None):
        raise SettingsError("give either -m MODEL or --job JOB")
    if job and not job.is_dir():
        followed = read_tables(job, only="learning").get("learning", {}).get("follow")
        if followed:
            raise SettingsError(f"this job answers with the model of {followed}; change that one")
    new = None if new is None else _as_label(new)
    command = EditClasses(list(map(_as_label, old)), new, is_rename)
    if new is not None and set(command.old) == {new}:
        raise SettingsError(f"that would change nothing: {new!r} is the only class named")
    if job:
        _edit_folder(job, command)
    elif path and path.is_dir():
        _edit_folder(path, command)
    elif path:
        _edit_file(path, command)


def _edit_folder(path: Path, command: "EditClasses") -> None:
    from streamborn.cli.jobs import opened_folder
    from streamborn.runtime.commands import send_command

    with opened_folder(path) as (folder, model):
        reply = send_command(folder, command, model)
    if reply.failure:
        raise SettingsError(reply.failure)
    for note in reply.notes:
        warn(note)


def _edit_file(path: Path, command: "EditClasses") -> None:
    """`serve` answers with a copy of the file, so that gets the same edit."""
    from streamborn.serve.own_state import ServiceState
    from streamborn.state.model_file import write_model

    model = arguments.model_from(path)
    try:
        _, warnings = model.edit_classes(command.edit())
    except RecordError as error:
        raise SettingsError(str(error)) from None
    service = ServiceState(path)
    was_up_to_date = service.exists() and not service.is_outdated()
    write_model(path, model.to_file())
    for warning in warnings:
        warn(warning)
    if not service.exists():
        say("Any job that started from this file has its own copy: give -m its state folder too.")
        return
    folder = service.folder.path
    try:
        _edit_folder(folder, command)
    except StreambornError as error:
        warn(f"`serve` has its own copy, which is unchanged: {error} To change it, use -m {folder}")
        return
    if was_up_to_date:
        service.mark_up_to_date()
    say(f"The same was done to {folder}, which `serve` answers with.")


def _as_label(name: str) -> str:
    if not name.strip() or "\x1f" in name:
        raise SettingsError(f"{name!r} cannot be the name of a class")
    return normalize("NFC", name.strip())
