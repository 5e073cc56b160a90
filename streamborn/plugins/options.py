"""Tables of settings, and how a mistake in one is put into words."""

import difflib
import operator
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from streamborn._errors import SettingsError, StreambornError


class Options(BaseModel):
    """A frozen table of settings that refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config["extra"] == "forbid":
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in table:
                if key not in valid:
                    context = {"key": key, "hint": suggest(str(key), valid)}
                    raise PydanticCustomError("unknown_key", "unknown setting; {hint}", context)
        return table


def optional(default: Any) -> Any:
    """Make a setting that is saved and shown only if it is used."""
    return Field(default=default, exclude_if=operator.not_)


def suggest(name: str, valid: Iterable[str], most: int = 1) -> str:
    """Name the valid choices nearest to `name`, or all of them when none is near."""
    choices = sorted(valid)
    nearest = difflib.get_close_matches(name.lower(), choices, n=most)
    if nearest:
        return f"did you mean {' or '.join(map(repr, nearest))}?"
    return f"choose from {', '.join(choices)}" if choices else "there is none to choose from"


def _local_path(path: Path) -> Path:
    """Refuse a URL, which would otherwise become a local folder with a name such as `s3:`."""
    scheme = re.match(r"[A-Za-z][\w+.-]+:(?=/|$)", path.as_posix())
    if scheme:
        raise SettingsError(
            f"{scheme[0]}// is no local path; name a local or mounted folder or file"
        )
    return path


LocalPath = Annotated[Path, AfterValidator(_local_path)]


def _known_device(device: object) -> str:
    name = str(device)
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name):
        raise ValueError('must be "auto", "cpu", "cuda", or a numbered one such as "cuda:1"')
    return name


Device = Annotated[str, BeforeValidator(_known_device)]


def check_writable(path: Path, as_folder: bool) -> None:
    """Raise unless a file or folder could be written at `path`. It creates nothing."""
    _local_path(path)
    nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
    if nearest.is_dir() != (as_folder or nearest != path):
        problem = "is a folder" if nearest.is_dir() else "is not a folder"
        raise StreambornError(f"cannot write {path}: {nearest} {problem}")
    if not os.access(nearest, os.W_OK):
        raise StreambornError(f"cannot write {path}: {nearest} is read-only")


@contextmanager
def as_settings_error(*table: str) -> Iterator[None]:
    """Turn pydantic's errors into one `SettingsError`, with paths that start at `table`."""
    try:
        yield
    except ValidationError as error:
        raise SettingsError("\n".join(_explain(table, each) for each in error.errors())) from None


def _explain(table: tuple[str, ...], error: ErrorDetails) -> str:
    # Only the place and the message: the rejected value may be a password.
    path = [*table, *error["loc"]]
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "unknown_key":
        path.append(error["ctx"]["key"])
    elif error["type"] == "missing":
        message = "this setting is required"
    elif error["type"] == "too_short" and error["ctx"]["min_length"] == 1:
        message = "must not be empty"
    elif error["type"] == "model_type":
        message = "must be a table"
    return f"{'.'.join(map(str, path))}: {message}" if path else message
