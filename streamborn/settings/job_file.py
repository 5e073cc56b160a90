"""From a job file's bytes to its tables."""

import logging
import os
import re
import tomllib
from pathlib import Path
from typing import Any

import chardet

from streamborn._errors import SettingsError
from streamborn.settings.saved import saved_tables
from streamborn.state.folder import StateFolder

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_PATH_KEYS = ("path", "start_from", "follow", "validation", "ca_file", "cert_file", "key_file")
_BACKSLASH_HINT = "Write a path with forward slashes, or in 'single quotes'."
_log = logging.getLogger(__name__)


def read_tables(path: Path, only: str | None = None) -> dict[str, Any]:
    """With `only`, the other tables' variables need not be set."""
    tables = written_tables(path)
    return expanded({name: each for name, each in tables.items() if only in (None, name)})


def expanded(tables: dict[str, Any]) -> dict[str, Any]:
    return {name: _expand(each, name) for name, each in tables.items()}


def written_tables(path: Path) -> dict[str, Any]:
    """Read a job file, or the settings in a state folder, and leave the variables as they are."""
    if path.is_dir():
        return saved_tables(StateFolder(path))
    service = Path(f"{path}.state")
    if path.suffix == ".safetensors" or service.is_dir():
        hint = f" `serve` keeps its job in {service}." if service.is_dir() else ""
        raise SettingsError(f"{path} is a model, and not a job file or a state folder.{hint}")
    try:
        text = _decoded(path)
        return tomllib.loads(text)
    except OSError as error:
        raise SettingsError(f"cannot read the job file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = f". {_BACKSLASH_HINT}" if re.search("Unescaped|hex value", str(error)) else ""
        raise SettingsError(f"{path} is not valid TOML: {error}{hint}") from None


def _decoded(path: Path) -> str:
    data = path.read_bytes()
    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    encoding = found["encoding"] or "utf-8"
    if not (data.isascii() or encoding.lower().startswith("utf-8")):
        _log.info("Reading %s as %s. If that is wrong, save it as UTF-8.", path, encoding)
    return data.decode(encoding)


def _expand(setting: Any, where: str) -> Any:
    """Replace ${NAME} in every string by that environment variable. $${NAME} stays ${NAME}."""

    def lookup(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        if not escaped and name not in os.environ:
            raise SettingsError(f"{where}: the environment variable {name} is not set")
        return match[0][1:] if escaped else os.environ[name]

    if isinstance(setting, dict):
        return {key: _expand(value, f"{where}.{key}") for key, value in setting.items()}
    if isinstance(setting, list):
        return [_expand(value, where) for value in setting]
    if not isinstance(setting, str):
        return setting
    if where.rpartition(".")[2] in _PATH_KEYS:
        if re.search(r"[\0-\x1f]", setting):  # as \t and \n in "data\tickets\new.csv"
            raise SettingsError(f"{where}: a backslash has become {setting!r}. {_BACKSLASH_HINT}")
        setting = setting.replace("\\", "/")
    return _VARIABLE.sub(lookup, setting)
