"""The options of every command that reads files."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from streamborn._errors import SettingsError

if TYPE_CHECKING:
    from streamborn.runtime.inputs import InputOptions

_Text = str | None


def _reading_from(
    text: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD",
            help="A field of text, such as payload.body; repeatable.  [default: text]",
        ),
    ] = None,
    label: Annotated[
        _Text, Option(metavar="FIELD", help="The label's field.  [default: label]")
    ] = None,
    id_: Annotated[
        _Text, Option("--id", metavar="FIELD", help="The id's field.  [default: id]")
    ] = None,
    vector: Annotated[
        _Text, Option(metavar="FIELD", help="A field with each document's own vector.")
    ] = None,
    clean: Annotated[
        list[str] | None,
        Option(
            metavar="html|email",
            help="Drop HTML tags, or also a mail's signature and quoted replies.",
        ),
    ] = None,
    category: Annotated[
        list[str] | None, Option(metavar="FIELD", help="A column of categories; repeatable.")
    ] = None,
    number: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="A column of numbers, or * for all others; repeatable."),
    ] = None,
    decimal: Annotated[
        _Text, Option(metavar=".|,", help="The decimal mark, which settles what 25.000 is.")
    ] = None,
    label_separator: Annotated[
        _Text, Option(metavar="TEXT", help="The text between several labels in one cell.")
    ] = None,
    fold_labels: Annotated[
        bool, Option("--fold-labels", help="Join labels that differ only in case.")
    ] = False,
    encoding: Annotated[
        _Text, Option(metavar="NAME", help="The encoding, such as cp1250.  [default: guessed]")
    ] = None,
    codec: Annotated[
        _Text, Option(metavar="TYPE", help="json, csv, fasttext, mail or text.  [default: guessed]")
    ] = None,
    delimiter: Annotated[
        _Text, Option(metavar="CHAR", help="A table's delimiter, or `tab`.")
    ] = None,
    columns: Annotated[
        _Text, Option(metavar="NAME,NAME", help="The column names of a table with no header.")
    ] = None,
    quote: Annotated[
        _Text, Option(metavar="CHAR", help="What a table's cells are quoted by.")
    ] = None,
    escape: Annotated[
        _Text, Option(metavar="CHAR", help="What escapes a quote in a table.")
    ] = None,
    class_names: Annotated[
        bool, Option("--class-names", help="Name the numbered classes of Hugging Face's Parquet.")
    ] = False,
    sheet: Annotated[_Text, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    within: Annotated[
        _Text, Option(metavar="KEY", help="The JSON array that holds the records.")
    ] = None,
    folder: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Read only this folder of a Maildir; repeatable."),
    ] = None,
    max_record_bytes: Annotated[
        int | None, Option(metavar="N", help="Reject longer records.")
    ] = None,
) -> "InputOptions":
    from streamborn.documents.fields import Fields
    from streamborn.plugins.options import as_settings_error
    from streamborn.runtime.inputs import InputOptions

    table = _given(
        delimiter="\t" if delimiter in ("tab", "\\t") else delimiter,
        columns=columns and columns.split(","),
        quote=quote,
        escape=escape,
    )
    if table and codec not in (None, "csv"):
        raise SettingsError(
            "--delimiter, --columns, --quote and --escape go only with the codec csv"
        )
    fields = _given(text=text or None, label=label, id=id_, fold_labels=fold_labels or None)
    fields |= _given(vector=vector, clean=clean or None, label_separator=label_separator)
    fields |= _given(categories=category or None, numbers=number or None, decimal=decimal)
    options = _given(
        codec={"type": "csv", **table} if table else codec,
        encoding=encoding,
        sheet=sheet,
        within=within,
        folders=folder or None,
        class_names=class_names or None,
        max_record_bytes=max_record_bytes,
    )
    with as_settings_error():
        return InputOptions(Fields.model_validate(fields), options)


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Show the options above in place of a command's parameter `reading`, and make that of them."""
    own = dict(inspect.signature(command).parameters)
    del own["reading"]
    shared = {
        name: parameter
        for name, parameter in inspect.signature(_reading_from).parameters.items()
        if name not in own
    }

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        command(
            reading=_reading_from(**{name: arguments.pop(name) for name in shared}), **arguments
        )

    parameters = [*own.values(), *shared.values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
