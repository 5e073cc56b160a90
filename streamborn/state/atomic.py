"""Replacing a file so that a crash leaves either the old one or the new one."""

import os
import secrets
import shutil
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import filelock

from streamborn.state.permissions import set_mode


class Stamp(NamedTuple):
    """Tells one writing of a file from another."""

    inode: int
    modified: int
    size: int


def stamp(path: Path) -> Stamp | None:
    try:
        facts = path.stat()
    except FileNotFoundError:
        return None
    return Stamp(facts.st_ino, facts.st_mtime_ns, facts.st_size)


def write_atomically(
    path: Path, *parts: bytes | memoryview, replace: bool = True, mode: int | None = None
) -> Stamp | None:
    """Without `replace`, the first of several writers wins.

    Without a `mode`, the file gets that of the one that it replaces, or else the usual one.
    """
    target = path.resolve()  # replace what a link points to, and not the link
    temporary = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with open(temporary, "xb", opener=partial(os.open, mode=mode or 0o666)) as file:
            if mode:
                set_mode(temporary, mode)
            elif target.exists():
                shutil.copymode(target, temporary)
            file.writelines(parts)
            file.flush()
            sync(file.fileno())
        written = stamp(temporary)  # now, since another writer may come right after the rename
        if replace:
            temporary.replace(target)
        else:
            _place_if_first(temporary, target)
        sync_folder(target.parent)
        return written
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _place_if_first(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        pass
    except OSError:  # some shared disks have no hard links
        with filelock.FileLock(target.with_name(f".{target.name}.lock")):
            if not target.exists():
                source.replace(target)


def copy_atomically(source: Path, target: Path) -> None:
    """For files that never change in place, a second name will do where the disk has those."""
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
        sync_folder(target.parent)
    except OSError:
        write_atomically(target, source.read_bytes(), mode=stat.S_IMODE(source.stat().st_mode))


def sync(descriptor: int) -> None:
    """Make a file outlive a power cut. On macOS, `fsync` leaves it in the drive's own cache."""
    os.fsync(descriptor)
    if os.name == "posix":
        import fcntl

        full_sync = getattr(fcntl, "F_FULLFSYNC", None)
        if full_sync:
            with suppress(OSError):  # some disks have no such command
                fcntl.fcntl(descriptor, full_sync)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
