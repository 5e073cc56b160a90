"""Who may read a state folder. It holds documents, or at least their words."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

OWNER_ONLY = 0o600


def set_mode(path: Path, mode: int) -> None:
    """Give a new file its mode and, if root made it, the owner of its folder.

    Otherwise a command that was run with sudo would lock a job out of its own files.
    """
    with suppress(PermissionError):  # some mounted disks have no modes or owners
        path.chmod(mode)
        if os.name == "posix" and os.geteuid() == 0:
            folder = path.parent.stat()
            os.chown(path, folder.st_uid, folder.st_gid)


def mode_for_writers(folder: Path) -> int:
    """Give the mode that opens a file to just those who may write to its folder."""
    mode = OWNER_ONLY
    folder_mode = folder.stat().st_mode
    if folder_mode & stat.S_IWGRP:
        mode |= stat.S_IRGRP | stat.S_IWGRP
    if folder_mode & stat.S_IWOTH:
        mode |= stat.S_IROTH | stat.S_IWOTH
    return mode


def restrict(folder: Path, patterns: Iterable[str], mode: int) -> None:
    """Shut everyone whom a file's `mode` leaves out, out of these files and their folder.

    A folder that also holds other files is left as it is, since others may need those.
    """
    shut_out = 0
    for accounts in (stat.S_IRWXG, stat.S_IRWXO):
        if not mode & accounts:
            shut_out |= accounts
    paths = {path for pattern in patterns for path in folder.glob(pattern)}
    is_public = folder.stat().st_mode & stat.S_ISVTX  # as /tmp is
    if not is_public and paths.issuperset(folder.iterdir()):
        paths.add(folder)
    for path in paths:
        with suppress(PermissionError, FileNotFoundError):
            old_mode = stat.S_IMODE(path.stat().st_mode)
            if old_mode & shut_out:
                path.chmod(old_mode & ~shut_out)
