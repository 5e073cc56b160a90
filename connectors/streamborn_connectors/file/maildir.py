"""A Maildir, in which each file is a mail and each folder a class."""

import os
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from mailbox import Maildir
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.plugins import (
    Message,
    Reader,
    SettingsError,
    StreambornError,
    read_mail,
    suggest,
)
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.folders import HASH_LENGTH, MOST_FILES, content_in, hash_of
from streamborn_connectors.file.formats.catalog import DATA_SUFFIXES, suffix_of
from streamborn_connectors.file.formats.lines import BATCH_BYTES
from streamborn_connectors.file.paths import shown
from streamborn_connectors.file.positions.spans import MOVED

INBOX = "INBOX"  # as IMAP calls the folder at the top

_DEEPEST = 8  # folders
_BOOKKEEPING = re.compile(
    rb"\n(?:x-tuid|x-uid|x-keywords|x-status|status|content-length|lines|x-mozilla-\w+):.*", re.I
)
_IMAP_LETTERS = re.compile(r"&([A-Za-z\d+,]*)-")
_SCAN_SECONDS = 0.2


class _MailFile(NamedTuple):
    """Its `key` is its origin. That leaves out `new` or `cur` and its flags, which may change."""

    key: str
    path: str
    folder: str
    label: str | None


def is_maildir(path: Path) -> bool:
    """Its folders may also lie side by side. Some feeds drop data files into such folders."""
    if not (path.is_dir() and any(map(_holds_mails, [path, *_subfolders(path)]))):
        return False
    names = [each.name for _, folder in _folders(path) for each in islice(_entries(folder), 1)]
    if not _holds_mails(path):
        names += [each.name for each in path.iterdir() if not each.name.startswith(".")]
    return not any(suffix_of(name) in DATA_SUFFIXES for name in names)


def _holds_mails(path: Path) -> bool:
    """A copy may have lost its empty folders. But `new` alone could be any class of texts."""
    names = {each.name for each in _subfolders(path)}
    if "cur" in names and "new" not in names and "tmp" not in names:
        return all(name == "cur" or name.startswith(".") for name in names)
    return len(names & {"cur", "new", "tmp"}) > 1


def _subfolders(path: Path) -> list[Path]:
    try:
        with os.scandir(path) as entries:
            return sorted(Path(each.path) for each in entries if each.is_dir())
    except OSError:  # it has just been removed, or is another account's
        return []


def _folders(path: Path, names: tuple[str, ...] = ()) -> Iterator[tuple[str, Path]]:
    """Dovecot and Courier keep the folder Junk in `.Junk`, and other programs in `Junk`."""
    if _holds_mails(path):
        yield "/".join(names) or INBOX, path
    for each in _subfolders(path) if len(names) < _DEEPEST else ():
        if each.name not in ("cur", "new", "tmp"):
            yield from _folders(each, (*names, _name_of(each)))


def _name_of(folder: Path) -> str:
    """IMAP spells Indésirables as Ind&AOk-sirables, which is nearly UTF-7."""

    def decoded(found: re.Match[str]) -> str:
        return f"+{found[1]}-".replace(",", "/").encode().decode("utf-7") if found[1] else "&"

    name = shown(Path(folder.name)).removeprefix(".")
    with suppress(UnicodeError):
        return _IMAP_LETTERS.sub(decoded, name).encode().decode()
    return name


def mail_files(root: Path, wanted: Collection[str]) -> list[_MailFile]:
    """With one folder there is nothing to tell apart, so its mails have no label."""
    folders = list(_folders(root))
    names = [name for name, _ in folders]
    for name in wanted:
        if name not in names:
            raise SettingsError(f"{shown(root)} has no folder {name!r}; {suggest(name, names)}")
    files = {}
    for name, path in folders:
        if wanted and name not in wanted:
            continue
        label: str | None = name
        if len(folders) == 1:
            label = None
            name = _name_of(path.absolute())
        for each in _entries(path):
            unique, _, flags = each.name.partition(Maildir.colon)
            if "T" not in flags:  # which marks it as deleted
                key = shown(path / unique)
                files[key] = _MailFile(key, each.path, name, label)
    if len(files) > MOST_FILES:
        raise SettingsError(
            f"{shown(root)} has more than {MOST_FILES:,} mails, which is more than a model can "
            "list; choose some of its `folders` (--folder), or save them as an mbox"
        )
    return list(files.values())


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """`new` comes first, so that a mail which moves to `cur` meanwhile is not missed."""
    for place in (folder / "new", folder / "cur"):
        if place.is_dir():
            with os.scandir(place) as entries:
                yield from (e for e in entries if e.is_file() and not e.name.startswith("."))


class MaildirReader(Reader):
    """Its position lists each mail that was read, with the hash of its content and its class.

    A mail that has moved to another folder is taken back, and read again with its new class.
    """

    def __init__(
        self, root: Path, folders: Collection[str], dialect: Dialect, position: Any, waits: bool
    ) -> None:
        self._root = root
        self._folders = folders
        self._dialect = dialect
        self._waits = waits
        self._start = position or {"ranges": []}
        self._known: dict[str, str] = dict(self._start.get("documents", {}))
        self._gone: dict[str, list[str]] = {}  # the known keys that no file has, by their hashes
        self._unread: deque[_MailFile] = deque()
        self._total = 0
        self._taken_back: list[Message] = []
        self._must_scan_again = False
        self._next_scan = 0.0
        self._woken = threading.Event()
        self._scan()

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        if not self._unread and (self._must_scan_again or self._is_time_to_scan(timeout)):
            self._scan()
        batch: list[Message] = []
        size = 0
        while self._unread and len(batch) < limit and size < BATCH_BYTES:
            file = self._unread.popleft()
            data = self._content_of(file)
            if data is not None:
                batch += self._messages(file, data)
                size += len(data)
        if batch or self._unread or self._waits or self._must_scan_again:
            return batch
        return None

    def half_written(self) -> list[Message]:
        found = self._taken_back
        self._taken_back = []
        return found

    def position(self) -> Any:
        return self._start | {"documents": dict(self._known)}

    def progress(self) -> float | None:
        return None if self._waits else 1 - len(self._unread) / max(self._total, 1)

    def wake(self) -> None:
        self._woken.set()

    def _is_time_to_scan(self, timeout: float) -> bool:
        if not self._waits:
            return False
        self._woken.wait(min(timeout, self._next_scan - time.monotonic()))
        self._woken.clear()
        return time.monotonic() >= self._next_scan

    def _scan(self) -> None:
        started = time.monotonic()
        files = mail_files(self._root, self._folders)
        self._note_gone(self._known.keys() - {each.key for each in files})
        unread = list(filter(self._is_unread, files))
        # A model that learns from its mistakes does badly on one class after another.
        unread.sort(key=lambda each: hash_of(f"{each.label}/{Path(each.key).name}".encode()))
        self._unread = deque(unread)
        self._total = len(unread)
        self._must_scan_again = False
        self._next_scan = started + max(_SCAN_SECONDS, 10 * (time.monotonic() - started))

    def _is_unread(self, file: _MailFile) -> bool:
        """A known mail is read again if it has a class at last, or if it was a move's first half.

        Some programs move a mail by copying it, and delete the original only later.
        """
        digest = self._known.get(file.key)
        if not digest:
            return True
        labels = {self._label_of(key) for key in self._gone.get(digest[:HASH_LENGTH], ())}
        labels.add(self._label_of(file.key))
        return file.label is not None and labels != {file.label}

    def _label_of(self, key: str) -> str | None:
        return self._known[key][HASH_LENGTH:] or None

    def _note_gone(self, keys: Collection[str]) -> None:
        """A deleted mail stays known, so that a copy of it is not new, until there are too many."""
        gone = [key for key in self._known if key in keys]
        excess = max(0, len(self._known) - 2 * MOST_FILES)
        for key in gone[:excess]:
            del self._known[key]
        self._gone = defaultdict(list)
        for key in gone[excess:]:
            self._gone[self._known[key][:HASH_LENGTH]].append(key)

    def _content_of(self, file: _MailFile) -> bytes | None:
        try:
            return content_in(Path(file.path), shown(Path(file.path)), self._dialect)
        except StreambornError:
            if Path(file.path).exists():
                raise
            self._must_scan_again = True  # it has been opened or moved since the scan
            return None

    def _messages(self, file: _MailFile, data: bytes) -> list[Message]:
        """Give none if it was read before under another name, and needs no other class."""
        hashed = hash_of_mail(data)
        keys = self._gone.pop(hashed, [])
        if self._known.get(file.key):
            keys.append(file.key)
        earlier = [(key, self._label_of(key)) for key in keys]
        labels = [label for _, label in earlier]
        self._known |= dict.fromkeys(keys, MOVED)
        if len(labels) == 1 and file.label in (None, labels[0]):
            self._known[file.key] = hashed + (labels[0] or "")
            return []
        self._known[file.key] = hashed + (file.label or "")
        for key, label in reversed(earlier):
            if label:
                self._taken_back.append(_message(data, file._replace(key=key, label=label)))
        return [_message(data, file)]


def hash_of_mail(data: bytes) -> str:
    """Leave out what programs add to a mail as they store it, or move it."""
    headers, blank, body = data.replace(b"\r\n", b"\n").partition(b"\n\n")
    return hash_of(_BOOKKEEPING.sub(b"", b"\n" + headers) + blank + body)


def _message(data: bytes, file: _MailFile) -> Message:
    """Its id comes from its content, so that labels and `forget` find it wherever it has moved."""
    mail = read_mail(data)
    mail.update(id=hash_of_mail(data), label=file.label)
    mail.update(mailbox=file.folder, file=shown(Path(file.path)))
    return Message(mail, file.key)
