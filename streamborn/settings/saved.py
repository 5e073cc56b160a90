"""The settings that a state folder holds, so that it can stand for its job file.

They are the job's tables as they were written, with a variable in the place of each secret.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretBytes, SecretStr

from streamborn._errors import SettingsError, StreambornError
from streamborn.state.atomic import write_atomically
from streamborn.state.folder import SETTINGS, StateFolder
from streamborn.state.model_file import refuse_newer
from streamborn.state.permissions import OWNER_ONLY

FORMAT_VERSION = 1

_VARIABLE = re.compile(r"\$\{\w+\}")
_SECRET_NAME = re.compile(
    r"pass(word|wd|phrase)|pwd|secret|token$|credential|auth(orization)?$|cookie|proxy|dsn|"
    r"key$|key\.|(api|access|private)[-_]?key|connection_?string",
    re.IGNORECASE,
)
_SECRET_INSIDE = re.compile(
    r"://[^/@]*[^/@}]@|(password|pwd|secret|token|key|sig)=(?!\$\{)", re.IGNORECASE
)
_OF_THIS_MACHINE = ("device", "threads")  # among an encoder's options


def as_written(setting: Any) -> Any:
    """Spell settings that came from code as a job file would, in which ${ begins a variable."""
    if isinstance(setting, BaseModel):
        setting = setting.model_dump(exclude_unset=True)
    if isinstance(setting, dict):
        return {key: as_written(value) for key, value in setting.items()}
    if isinstance(setting, list | tuple):
        return list(map(as_written, setting))
    if isinstance(setting, str | Path):
        return _VARIABLE.sub(lambda variable: "$" + variable[0], str(setting))
    return setting


def without_secrets(written: Any, checked: Any, path: tuple[str, ...] = ()) -> Any:
    """A secret is known by its type in the `checked` settings, by its name, or by its form."""
    if path[:2] in (("model", "classes"), ("answers", "classes")) or path[:1] == ("fields",):
        return written
    if isinstance(written, dict):
        parts = dict(checked) if isinstance(checked, BaseModel | dict) else {}
        return {k: without_secrets(each, parts.get(k), (*path, k)) for k, each in written.items()}
    if isinstance(written, list):
        return [without_secrets(each, None, path) for each in written]
    if not isinstance(written, str | SecretStr) or _VARIABLE.fullmatch(str(written)):
        return written
    is_secret = isinstance(checked, SecretStr | SecretBytes) or "extensions" in path
    if is_secret or _SECRET_NAME.search(path[-1]) or _SECRET_INSIDE.search(str(written)):
        name = "token" if path == ("http", "token") else re.sub(r"\W", "_", "_".join(path))
        return f"${{STREAMBORN_{name.upper()}}}"
    return written


def save_settings(folder: StateFolder, tables: dict[str, Any], is_running: bool = False) -> None:
    """The `tables` hold no secret. Their paths are relative to the working folder."""
    saved = {"format_version": FORMAT_VERSION, "folder": str(Path.cwd()), "tables": tables}
    saved["ran_in"] = str(folder.path.resolve())
    if not is_running:
        saved["ran_in"] = _saved(folder).get("ran_in", saved["ran_in"])
    content = json.dumps(saved, indent=2, default=str).encode()
    path = folder.path / SETTINGS
    if not (path.exists() and path.read_bytes() == content):
        write_atomically(path, content, mode=OWNER_ONLY)


def working_folder(job: Path) -> Path:
    """Give the folder that the paths in a job file or a state folder are relative to."""
    if job.is_dir():
        then = Path(_saved(StateFolder(job)).get("folder", job.absolute().parent))
        return then if then.is_dir() else job.absolute().parent
    return job.parent


def has_moved(folder: StateFolder) -> bool:
    """Tell whether it is a copy, such as a backup, whose job has never run where it now lies."""
    here = str(folder.path.resolve())
    return bool(_saved(folder).get("ran_in", here) != here)


def saved_tables(folder: StateFolder) -> dict[str, Any]:
    """The folder may have moved, and a rebuild or a rollback may have brought another model."""
    saved = _saved(folder)
    tables: dict[str, Any] = saved.get("tables") or _tables_of_format_3(folder)
    here = folder.path.absolute()
    state = tables.get("state", {})
    sink = tables.get("sink")
    if isinstance(sink, dict) and Path(sink.get("path", "")).parent == Path(state.get("path", "-")):
        tables["sink"] = sink | {"path": as_written(here / Path(sink["path"]).name)}
    tables["state"] = state | {"path": as_written(here)}
    if "follow" not in tables.get("learning", {}):
        tables["model"] = with_current_model(tables.get("model", {}), folder)
    return tables


def with_current_model(table: dict[str, Any], folder: StateFolder) -> dict[str, Any]:
    """Keep of a `[model]` table only what a model file leaves out, such as the device."""
    try:
        current: dict[str, Any] = as_written(folder.current_model().settings)
    except (StreambornError, OSError):  # there is none yet, or it is damaged
        return table
    if table.get("type", current["type"]) != current["type"]:
        return current
    if isinstance(table.get("encoder"), dict) and "encoder" in current:
        current["encoder"] |= {k: v for k, v in table["encoder"].items() if k in _OF_THIS_MACHINE}
    return table | current


def _saved(folder: StateFolder) -> dict[str, Any]:
    path = folder.path / SETTINGS
    with suppress(FileNotFoundError):
        try:
            saved = dict(json.loads(path.read_bytes()))
            version = int(saved["format_version"])
        except (ValueError, TypeError, KeyError):
            raise StreambornError(
                f"{path} is damaged; start the job, which writes it anew"
            ) from None
        refuse_newer(path, version, FORMAT_VERSION)
        return saved
    return {}


def _tables_of_format_3(folder: StateFolder) -> dict[str, Any]:
    """That held no settings. Its checkpoint has all that matters to a job with no source."""
    last = folder.last()
    if not last.model_number:
        raise SettingsError(f"{folder.path} is neither a job file nor a single job's state folder")
    if list(last.source_positions()) != ["source.NoSource"]:
        raise SettingsError(
            f"{folder.path} does not hold its job's settings yet. Name the job file, or start the "
            "job once."
        )
    tables = {"http": {}, "fields": folder.current_model().provenance["fields"]}
    if last.start_from:
        tables["learning"] = {"start_from": last.start_from}
    return dict(as_written(tables))
