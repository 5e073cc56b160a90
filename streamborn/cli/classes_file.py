"""`--classes FILE`: a name a line, and then an optional tab and description."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamborn._errors import SettingsError
from streamborn.cli.terminal import say

if TYPE_CHECKING:
    from streamborn.runtime.inputs import InputOptions

_HEADERS = ("name", "class", "label", "category", "intent", "class name")
_FORM = "put a name on each line, and then an optional tab and description"


def read_classes(path: Path, reading: "InputOptions") -> dict[str, Any]:
    from streamborn.documents.fields import folded
    from streamborn.runtime.iteration import texts_of

    if path.suffix.lower() in (".json", ".jsonl", ".parquet", ".toml", ".xlsx", ".yaml", ".yml"):
        raise SettingsError(f"--classes takes a text file, and not {path}: {_FORM}")
    source = {"type": "file", "path": str(path), "codec": "text"}
    source |= {key: value for key, value in reading.options.items() if key == "encoding"}
    lines = texts_of(source)
    delimiter = _delimiter(path, lines)
    cells = (next(csv.reader([line], delimiter=delimiter), []) for line in lines)
    rows = [list(map(str.strip, row)) for row in cells]
    rows = [row for row in rows if any(row)]
    if (
        rows
        and rows[0][0].lower() in _HEADERS
        and rows[0][-1].lower() in (*_HEADERS, "description")
    ):
        say(f"Taking the first line of {path} for a header, and not for a class.")
        del rows[0]
    if not rows:
        raise SettingsError(f"{path} names no class: {_FORM}")
    classes: dict[str, str] = {}
    for name, *description in rows:
        name = folded(name) if reading.fields.fold_labels else name
        classes[name] = " ".join(filter(None, [classes.get(name), *description]))
    return classes


def _delimiter(path: Path, lines: list[str]) -> str:
    if any("\t" in line for line in lines):
        return "\t"
    shared = [mark for mark in ";,|:" if len(lines) > 1 and all(mark in line for line in lines)]
    if path.suffix.lower() == ".csv":
        return next(iter(shared), ",")
    if shared:
        raise SettingsError(
            f"every line of {path} has a {shared[0]!r}. If that ends the name, use a tab, or call "
            "the file .csv. If it is part of the name, end some line with a tab."
        )
    return "\t"
