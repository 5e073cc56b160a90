"""streamborn classes"""

from pathlib import Path
from typing import Annotated, Literal
from unicodedata import normalize

from typer import Argument, Option, Typer

from streamborn._errors import RecordError, SettingsError
from streamborn.cli import arguments
from streamborn.cli.terminal import say, warn

classes = Typer(
    help="Rename, merge or retire classes, in a model file or in a job, also while it runs.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
_Model = Annotated[Path | None, Option("--model", "-m", metavar="MODEL", help=arguments.MODEL_HELP)]
_Job = Annotated[Path | None, Option("--job", metavar="JOB.toml", help="A job file.")]
_Names = Annotated[list[str], Argument(metavar="CLASS...")]


@classes.command()
def rename(old: str, new: str, model: _Model = None, job: _Job = None) -> None:
    """Give a class another name. A label with the old one goes to it too."""
    _edit("rename", [old], new, model, job)
    say(f"Renamed {old!r} to {new!r}.")


@classes.command()
def merge(
    names: _Names,
    into: Annotated[str, Option(metavar="CLASS", help="A new class, or one that exists.")],
    model: _Model = None,
    job: _Job = None,
) -> None:
    """Make one class of several. A label with an old name goes to it too."""
    _edit("merge", names, into, model, job)
    say(f"Merged {', '.join(map(repr, names))} into {into!r}.")


@classes.command()
def retire(names: _Names, model: _Model = None, job: _Job = None) -> None:
    """Drop a class. It is never answered again, and its labels are rejected."""
    _edit("retire", names, None, model, job)
    say(f"Retired {', '.join(map(repr, names))}.")


def _edit(
    verb: Literal["rename", "merge", "retire"],
    old: list[str],
    new: str | None,
    path: Path | None,
    job: Path | None,
) -> None:
    from streamborn.cli.asking import ask
    from streamborn.documents.edits import ClassEdit
    from streamborn.learning.editing import apply_edit
    from streamborn.settings.job_file import read_tables
    from streamborn.storage.model_file import write_model
    from streamborn.storage.state_folder import StateFolder

    if job and not path:
        if followed := read_tables(job, only="learning").get("learning", {}).get("follow"):
            raise SettingsError(f"this job answers with the model of {followed}; change that one")
        path = arguments.state_folder_of(job).path
    elif job or not path:
        raise SettingsError("give either -m MODEL or --job JOB.toml")
    edit = ClassEdit(verb, list(map(_as_label, old)), None if new is None else _as_label(new))
    if edit.new is not None and set(edit.old) == {edit.new}:
        raise SettingsError(f"that would change nothing: {edit.new!r} is the only class named")
    if job or path.is_dir():
        answer = ask(StateFolder(path), [], False, edit)
        if answer.failure:
            raise SettingsError(answer.failure)
        warnings = answer.notes
    else:
        try:
            warnings = apply_edit(edit, classifier := arguments.model_from(path))
        except RecordError as error:
            raise SettingsError(str(error)) from None
        write_model(path, classifier.to_file())
    for warning in warnings:
        warn(warning)


def _as_label(name: str) -> str:
    if not name.strip() or "\x1f" in name:
        raise SettingsError(f"{name!r} cannot be the name of a class")
    return normalize("NFC", name.strip())
