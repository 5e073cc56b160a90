"""Arguments that several commands share."""

from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from streamborn._errors import SettingsError

if TYPE_CHECKING:
    from streamborn.models.trained import TrainedModel
    from streamborn.runtime.inputs import InputOptions

INPUT_HELP = "Files (CSV, JSON, xlsx, Parquet, mail, text), folders, globs, or - for a pipe."
MODEL_HELP = "A model file, or a job's state folder."

JobFile = Annotated[Path, Argument(metavar="JOB", help="A job file, or its state folder.")]
Inputs = Annotated[list[str], Argument(metavar="INPUT", help=INPUT_HELP)]
ModelOptions = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A model option; repeatable.")
]
Classes = Annotated[
    Path | None,
    Option(metavar="FILE", help="Class names, one a line; a tab and a description may follow."),
]
MultiLabel = Annotated[bool, Option("--multi-label", help="A document has any number of labels.")]
Shuffle = Annotated[bool, Option("--shuffle", help="Shuffle the records first, in memory.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def options_from(assignments: list[str] | None) -> dict[str, Any]:
    """A value is JSON where it parses as such, and otherwise text. A dot goes into a table."""
    from streamborn.plugins import read_json

    options: dict[str, Any] = {}
    for assignment in assignments or ():
        key, equals, value = map(str.strip, assignment.partition("="))
        if not (key and equals):
            raise SettingsError("--set takes KEY=VALUE, as in --set a=1")
        if key == "type":
            raise SettingsError("choose the model's type with --type, and not with --set")
        table = options
        (outer, dot, inner) = key.partition(".")
        if dot:
            held = options.get(outer, {})
            table = options[outer] = held if isinstance(held, dict) else {"type": held}
        try:
            table[inner or key] = read_json(value)
        except ValueError:
            table[inner or key] = value
    return options


def model_settings(
    assignments: list[str] | None,
    reading: "InputOptions",
    classes: Path | None = None,
    multi_label: bool = False,
) -> dict[str, Any]:
    from streamborn.cli.classes_file import read_classes

    named: dict[str, Any] = {"classes": read_classes(classes, reading)} if classes else {}
    if multi_label:
        named["multi_label"] = True
    return reading.fields.model_settings(options_from(assignments) | named)


def check_output(path: Path, inputs: Container[Path] = ()) -> None:
    """Fail now, and not after the work, if a file cannot be written there."""
    from streamborn.plugins import check_writable

    if path.is_dir() or path.resolve() in inputs:
        raise SettingsError(
            f"{path} is {'a folder' if path.is_dir() else 'an input'}; name another file"
        )
    check_writable(path.parent, as_folder=True)
    path.parent.mkdir(parents=True, exist_ok=True)


def model_from(path: Path) -> "TrainedModel":
    if not path.exists():
        raise SettingsError(f"there is no model file or state folder at {path}")

    from streamborn.models.loading import load_model

    return load_model(path)
