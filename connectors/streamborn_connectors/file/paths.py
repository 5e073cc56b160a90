"""Which files a path stands for."""

import glob
import os
import re
from pathlib import Path

from streamborn.plugins import SettingsError
from streamborn_connectors.file.formats.catalog import DATA_SUFFIXES, suffix_of

# After a dot may also come a number, a hash, or the host and the flags in a maildir's names.
_TEXT_SUFFIX = re.compile(r"|\.(txt|text|md|rst|eml|x?html?|\d+|[\da-f]{6,}|(?=.*[\d,:]).{5,})")
_MAILDIR_NAME = re.compile(r"\d{9,}\.[A-Z]?\d[\w-]*\.\w")  # a time, a process and a host


def expand(path: Path, is_followed: bool) -> tuple[list[Path], list[Path]]:
    """List the files of a file, folder or glob in order of name, and those that are passed over."""
    path = path.expanduser()
    if not path.is_dir():
        files = [path] if path.exists() else _glob(str(path))
        if not (files or is_followed):
            raise SettingsError(f"there is no file at {shown(path)}")
        return files, []
    found = _glob(str(Path(glob.escape(str(path)), "**")))
    # Excel keeps a lock file by that name beside an open workbook.
    files = [
        each for each in found if suffix_of(each.name) in DATA_SUFFIXES and each.name[:2] != "~$"
    ]
    in_classes = (
        []
        if is_followed
        else [e for e in found if e.parent != path and is_text(e) and "htm" not in e.suffix]
    )
    if 0 < len(files) < len(in_classes):
        raise SettingsError(
            f"{shown(path)} has subfolders of texts, and also the data file {shown(files[0])}. "
            "Move that away to read the subfolders as classes, or use a glob for the data files."
        )
    if found and not (files or is_followed or (files := list(filter(is_text, found)))):
        raise SettingsError(
            f"no file in {shown(path)} ends in {', '.join(DATA_SUFFIXES)} or .txt; a glob takes any"
        )
    return files, sorted(set(found) - set(files))


def is_text(path: Path) -> bool:
    return bool(_TEXT_SUFFIX.fullmatch(suffix_of(path.name)) or _MAILDIR_NAME.match(path.name))


def rotations_of(path: Path) -> list[Path]:
    """List the files that are named as rotations of a file, or of those in a folder or glob."""
    escaped = glob.escape(str(path))
    is_folder = path.is_dir()
    pattern = (
        str(Path(escaped, "**", "*")) if is_folder else escaped if path.exists() else str(path)
    )
    return [
        each
        for each in _glob(f"{pattern}[._-][0-9]*")
        if (name := before_rotation(each)) and (not is_folder or suffix_of(name) in DATA_SUFFIXES)
    ]


def before_rotation(path: Path) -> str | None:
    """Give the name that x.log.1 or x.log-20260131.gz once had."""
    found = re.fullmatch(r"(.+?)[._-]\d[\d._T-]*(\.gz)?", path.name)
    return found[1] if found else None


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
