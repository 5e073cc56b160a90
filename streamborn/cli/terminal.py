"""Messages and tables for people, in which text from documents cannot act on the terminal."""

import json
import logging
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_log = logging.getLogger(__name__)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(message: str, **figures: object) -> None:
    """In a JSON log, each figure gets a key of its own."""
    _log.info(message, extra={"figures": figures})


def warn(message: str) -> None:
    _log.warning(message)


def log_to_stderr(as_json: bool, with_time: bool = False) -> None:
    logging.basicConfig(level=logging.INFO, handlers=[_Handler(as_json, with_time)], force=True)
    logging.captureWarnings(as_json)
    is_terminal = sys.stderr.isatty() and not as_json
    progress = logging.getLogger("streamborn.progress")
    progress.handlers = [_ProgressLine()] if is_terminal else []
    progress.setLevel(logging.DEBUG if is_terminal else logging.NOTSET)
    progress.propagate = not is_terminal


class _ProgressLine(logging.Handler):
    """Counts the seconds of slow work on one line, which the next output writes over."""

    def __init__(self) -> None:
        super().__init__()
        self._began: float | None = None

    def emit(self, record: logging.LogRecord) -> None:
        is_redirected = sys.stderr is not sys.__stderr__
        if is_redirected:  # a progress bar has the line, and counts them itself
            return
        self._began = self._began or record.created
        line = f"{record.getMessage()}, {record.created - self._began:.0f} s"
        sys.stderr.write(f"{line}\r")
        sys.stderr.flush()


class _Handler(logging.Handler):
    """Writes each message to standard error, as text or as JSON."""

    def __init__(self, as_json: bool, with_time: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._with_time = with_time
        self.setFormatter(logging.Formatter())

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record)
        level = record.levelname.lower()
        time = f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
        if self._as_json:
            figures = getattr(record, "figures", {})
            text = json.dumps({"time": time, "level": level, "message": message, **figures})
        else:
            prefix = f"{time} " if self._with_time else ""
            prefix += f"{level}: " if record.levelno > logging.INFO else ""
            text = prefix + "\n".join(map(printable, message.split("\n")))
        with suppress(BrokenPipeError):  # a job outlives the reader of its log
            sys.stderr.write(text + "\n")  # looked up each time, since a progress bar swaps it
            sys.stderr.flush()


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], numbers: Container[int] = ()
) -> None:
    """The columns in `numbers` are aligned to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column, header in enumerate(headers):
        table.add_column(header, justify="right" if column in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def print_lines(records: Iterable[Mapping[str, Any]]) -> None:
    """Print JSON Lines, as a job's sink would."""
    from streamborn.plugins import Message, Sink
    from streamborn.plugins.registry import resolve

    writer = resolve(Sink, {"type": "stdout", "codec": "json"}).open(None)
    writer.write([Message(each, "") for each in records])
    writer.flush()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"
