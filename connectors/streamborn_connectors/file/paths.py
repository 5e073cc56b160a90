"""Which files a path stands for."""

import glob
import os
import re
from pathlib import Path

from streamborn.plugins import SettingsError
from streamborn_connectors.file.records import LINE_SUFFIXES, TABLE_SUFFIXES, suffix_of

SUFFIXES = (*LINE_SUFFIXES, ".json", *TABLE_SUFFIXES)


def expand(path: Path, may_be_empty: bool) -> tuple[list[Path], list[Path]]:
    """List the files of a file, folder or glob in order of name, and those that are passed over."""
    path = path.expanduser()
    if path.is_dir():
        found = _glob(str(Path(glob.escape(str(path)), "**")))
        files = [each for each in found if suffix_of(each.name) in SUFFIXES]
        if found and not (files or may_be_empty):
            raise SettingsError(
                f"no file in {shown(path)} ends in {', '.join(SUFFIXES)}; a glob takes any name"
            )
        return files, sorted(set(found) - set(files))
    files = [path] if path.exists() else _glob(str(path))
    if not (files or may_be_empty):
        raise SettingsError(f"there is no file at {shown(path)}")
    return files, []


def rotations_of(path: Path) -> list[Path]:
    """List the files beside a file that are named as its rotations: x.log.1, x.log-20260131.gz."""
    pattern = re.compile(re.escape(path.name) + r"[._-]\d[\d._T-]*(\.gz)?")
    return [each for each in namesakes_of(path) if pattern.fullmatch(each.name)]


def namesakes_of(path: Path) -> list[Path]:
    """List the files beside a file whose names begin as its name does."""
    start = glob.escape(str(path.parent / (path.name.partition(".")[0] or path.name)))
    return [each for each in _glob(f"{start}*") if each != path]


def _glob(pattern: str) -> list[Path]:
    # Unlike Path.glob, this takes absolute patterns and leaves hidden files out.
    found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    return sorted(each for each in found if not each.is_dir())


def shown(path: Path) -> str:
    """Spell a path as valid text, whatever bytes it holds."""
    return os.fsencode(path).decode(errors="backslashreplace")
