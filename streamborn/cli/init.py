"""streamborn init"""

import json
import os
import re
import shlex
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from streamborn._errors import SettingsError, StreambornError
from streamborn.cli.arguments import MultiLabel, check_output
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import printable, say, warn

if TYPE_CHECKING:
    from streamborn.runtime.inputs import InputOptions

_JOB = Template("""\
# A streamborn job. Paths are relative to this file, and $${NAME} reads the environment.
#   streamborn check     shows how the first records are read
#   streamborn run       predicts each record, and learns it if it has a label
#   streamborn retrain   only learns what is new

[source]
type = "file"            # or "kafka", with bootstrap_servers and topic
$source
# follow = true          # keep reading as it grows

[fields]$found
$fields

[model]
$model

[sink]                   # the predictions; a name that ends in .csv gives a table
type = "file"
path = $predictions

[rejects]                # records that cannot be used, each with the reason
type = "file"
path = $rejects

[state]                  # the model, and how far the job has read
path = $state

# [answers]
# target_precision = 0.95    # answer only when sure enough for this
# top = 3                    # add the likeliest classes
# explain = 3                # add the words that decided

# [http]                     # answer and take labels over HTTP, with a page at /review

# [retrain]
# validation = "validation.csv"    # refuse a model that does worse on this file
""")
_ON_WORDS = 'type = "hybrid"          # "semantic" is more accurate; "born" can merge and forget'
_ON_VECTORS = 'type = "semantic"        # or "born-layer" or "sphere"'
_HINTS = {
    "clean": ("Many texts seem to be wrapped", "--clean"),
    "vector": ("A field seems to hold vectors", "--vector"),
    "categories": ("Columns of categories may help", "--category"),
    "numbers": ("Columns of numbers may help", "--number"),
    "label_separator": ("Some labels seem to be several", "--label-separator"),
}
_MOST_LISTED = 40


@reads_files
def init(
    reading: "InputOptions",
    file: Annotated[str | None, Argument(help="Your documents: a file, folder or glob.")] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="JOB.toml", help="The file to write.")
    ] = Path("job.toml"),
    multi_label: MultiLabel = False,
) -> None:
    """Write a job file, with the fields guessed from your file."""
    if output.exists():
        raise SettingsError(f"{output} already exists; delete it, or name another file with -o")
    if file == "-" or (file and file.lower().endswith(".toml")):
        raise SettingsError("FILE is the file of documents; name the job file with -o")
    reading = with_records_found(file, reading) if file else reading
    fields, found, hints = (
        fields_of(file, reading) if file else ({"text": "text", "label": "label"}, [], {})
    )
    fields |= reading.fields.model_dump(exclude_unset=True)
    multi_label = fields.pop("multi_label", False) or multi_label
    hints = {key: value for key, value in hints.items() if key not in fields}
    unset = ({} if "label" in fields else {"label": "label"}) | hints

    path = Path(file or "documents.csv")
    path = path if path.is_absolute() else Path(os.path.relpath(path, output.parent))
    listed = ", ".join(f"{name!r:.60}" for name in found[:_MOST_LISTED])
    out = "out" if output.stem == "job" else f"out/{output.stem}"
    job = _JOB.substitute(
        source=_settings({"path": path.as_posix(), **reading.options}),
        found=f"\n# Guessed from: {printable(listed)}" if found else "",
        fields=_settings(fields | {f"# {key}": value for key, value in unset.items()}),
        model=(_ON_VECTORS if "vector" in fields else _ON_WORDS)
        + ("\nmulti_label = true" if multi_label else ""),
        predictions=_spelled(f"{out}/predictions.jsonl"),
        rejects=_spelled(f"{out}/rejects.jsonl"),
        state=_spelled(f"{out}/state"),
    )
    check_output(output)
    output.write_text(job, encoding="utf-8", errors="backslashreplace")

    if "label" not in fields:
        warn("No field looks like a label. Name one in [fields], or the job will learn nothing.")
    chosen = "; ".join(_settings(fields).splitlines())
    say(
        f"Wrote {output}"
        + (f", with {chosen}." if file else ". Set source.path and [fields] in it.")
    )
    for key, value in hints.items():
        hint, flag = _HINTS[key]
        flags = (
            f"{flag} {shlex.quote(each)}" for each in ([value] if isinstance(value, str) else value)
        )
        say(f"{hint}: try {_settings({key: value})} in [fields], or {' '.join(flags)}.")
    say(f"Next: streamborn check {shlex.quote(str(output))}")


def with_records_found(file: str, reading: "InputOptions") -> "InputOptions":
    from streamborn.runtime.inputs import first_records
    from streamborn.settings.infer_fields import infer_within

    if "within" in reading.options:
        return reading
    within = infer_within(first_records(reading.sources([file])[0]))
    if not within:
        return reading
    say(f"The records seem to be within {within!r}.")
    return reading._replace(options=reading.options | {"within": within})


def fields_of(
    file: str, reading: "InputOptions", to_review: bool = False
) -> tuple[dict[str, Any], list[str], dict[str, Any]]:
    """Give the guessed fields, all that were found, and settings that are only suggested."""
    from streamborn.runtime.inputs import first_records
    from streamborn.settings.infer_columns import Columns, infer_columns, infer_decimal
    from streamborn.settings.infer_fields import (
        LIKELY_FIELDS,
        has_label_lists,
        infer_fields,
        suggestions,
    )

    records = first_records(reading.sources([file])[0].expecting(LIKELY_FIELDS))
    text, label, id_, found = guess = infer_fields(records, to_review)
    if not (text or reading.fields.vector):
        raise StreambornError(
            f"{file} has no record with text; `streamborn evaluate` will say why. Rows with no "
            "header need --columns."
        )
    given = reading.fields.model_dump(exclude_unset=True)
    guess = guess._replace(text=given.get("text", text), label=given.get("label", label))
    *columns, leaks = infer_columns(records, guess)
    for name, share in leaks.items():
        warn(
            f"{name!r} gives the label away: it alone predicts {share:.0%} of them. Use it only if "
            "it is known before the label is."
        )
    hints: dict[str, Any] = suggestions(records, guess)
    hints |= {key: names for key, names in zip(Columns._fields, columns, strict=False) if names}
    numbers = [*given.get("numbers", ()), *hints.get("numbers", ()), *leaks]
    fields: dict[str, Any] = {
        "text": text[0] if len(text) == 1 else text,
        "label": label,
        "id": id_,
        "decimal": infer_decimal(records, numbers),
    }
    if label == "x-gmail-labels" and any("," in each.get(label, "") for each in records):
        fields["label_separator"] = ","
    fields["multi_label"] = has_label_lists(records, guess.label) or None
    return {key: name for key, name in fields.items() if name}, found, hints


def _settings(table: dict[str, Any]) -> str:
    return "\n".join(f"{key} = {_spelled(value)}" for key, value in table.items())


def _spelled(value: Any) -> str:
    """JSON is TOML here, but for tables, the character DEL, and what a job takes for a variable."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_settings(value).split(chr(10)))} }}"
    spelled = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return re.sub(r"\$\{\w+\}", lambda variable: f"${variable[0]}", spelled)
