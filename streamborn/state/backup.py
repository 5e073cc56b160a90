"""Copies a state folder as it stands at one checkpoint, while its job may go on."""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from streamborn._errors import SettingsError, StreambornError
from streamborn.state.atomic import sync, sync_folder
from streamborn.state.folder import DATABASE, SETTINGS, StateFolder
from streamborn.state.kept_rejects import KEPT_REJECTS
from streamborn.state.ledger_history import has_table
from streamborn.state.model_file import ModelFileError, read_model
from streamborn.state.permissions import OWNER_ONLY
from streamborn.state.shards import has_shards
from streamborn.state.versions import Versions

_MOST_TRIES = 5


def check_target(folder: StateFolder, target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SettingsError(f"{target} already holds something; name a new or an empty folder")
    if target.resolve().is_relative_to(folder.path.resolve()):
        raise SettingsError(f"{target} lies inside the state folder; name another")
    if target.is_mount():
        raise SettingsError(f"{target} is a mount point; name a new folder inside it")


def back_up(folder: StateFolder, target: Path, with_journal: bool) -> None:
    """The copy gets its name only once it is whole. A journal needs the folder's lock."""
    with _building(target.resolve()) as copy:
        if has_shards(folder.path):  # each is whole by itself, and has its own position
            _copy_files(sorted(folder.path.glob("[!.]*")), copy)
            return
        for _ in range(_MOST_TRIES):
            with suppress(FileNotFoundError):  # the job has just moved on to its next model
                _copy_checkpoint(folder, copy)
                break
        else:
            raise StreambornError(f"a model file of {folder.path} is missing; see `recover`")
        names = [SETTINGS, KEPT_REJECTS, "started"]
        if with_journal:
            names.append("journal")
        _copy_files([path for path in map(folder.path.joinpath, names) if path.exists()], copy)


@contextmanager
def _building(target: Path) -> Iterator[Path]:
    partial = target.with_name(f".{target.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # as a kill has left it
    target.parent.mkdir(parents=True, exist_ok=True)
    partial.mkdir(0o700)
    try:
        yield partial
        sync_folder(partial)
        partial.rename(target)  # which fails if something has been put there meanwhile
        sync_folder(target.parent)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise StreambornError(f"cannot write the backup {target}: {cause}") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _copy_checkpoint(folder: StateFolder, copy: Path) -> None:
    """An open file can still be read after the job has deleted it."""
    with ExitStack() as opened:
        with folder.pinned() as (last, database):
            paths = [folder.model_path(last.model_number)]
            if has_table(database, "versions"):
                numbers = database.execute("SELECT number FROM versions").fetchall()
                paths += [Versions(folder).path_of(number) for (number,) in numbers]
            if last.previous and folder.model_path(last.previous.model_number).exists():
                paths.append(folder.model_path(last.previous.model_number))
            files = {path.name: opened.enter_context(path.open("rb")) for path in paths}
            _copy_database(database, copy / DATABASE)
        for name, file in files.items():
            _write(file, copy / name)
    try:
        read_model(StateFolder(copy).model_path(last.model_number))
    except ModelFileError:
        path = folder.model_path(last.model_number)
        raise StreambornError(f"{path} is damaged; run `streamborn recover` first") from None


def _copy_database(database: sqlite3.Connection, path: Path) -> None:
    path.touch(OWNER_ONLY)
    try:
        with closing(sqlite3.connect(path)) as copy:
            database.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.Error as error:  # or else it would be blamed on the job's own database
        raise OSError(str(error)) from None


def _copy_files(paths: Sequence[Path], copy: Path) -> None:
    for path in paths:
        with path.open("rb") as file:
            _write(file, copy / path.name)
        facts = path.stat()
        os.utime(copy / path.name, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def _write(source: BinaryIO, path: Path) -> None:
    path.touch(OWNER_ONLY)
    with path.open("wb") as file:
        shutil.copyfileobj(source, file)
        file.flush()
        sync(file.fileno())
