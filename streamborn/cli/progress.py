"""The progress bar, the status lines that stand in for it in a log, and the summary at the end."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from streamborn.cli.terminal import counted, say
from streamborn.runtime.status import Status
from streamborn.runtime.tally import Tally, Watcher

_STATUS_SECONDS = 60


@contextmanager
def progress(action: str, show: bool = True) -> Iterator[Watcher]:
    """Show a bar with the running accuracy, if standard error is a terminal."""
    if not (show and sys.stderr.isatty()):
        yield lambda tally, fraction: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    with Progress(
        action,
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        "{task.description}",
        console=Console(stderr=True, soft_wrap=True),
        redirect_stdout=False,
        transient=True,
    ) as bar:
        task = bar.add_task("", total=None)

        def watch(tally: Tally, fraction: float | None) -> None:
            parts = [counted(tally.read, "record")]
            parts += (
                [f"accuracy {tally.right / tally.scored:.1%}, {_coverage(tally)}"]
                if tally.scored
                else []
            )
            parts += [f"{tally.rejected:,} rejected"] if tally.rejected else []
            total = None if fraction is None else 1.0
            bar.update(task, total=total, completed=fraction, description=", ".join(parts))

        yield watch


@contextmanager
def status_lines(status: Status) -> Iterator[Watcher]:
    """Log how the job is doing once a minute, unless it is idle."""
    said_at, said_read = time.monotonic(), 0

    def watch(tally: Tally, fraction: float | None) -> None:
        nonlocal said_at, said_read
        if tally.read > said_read and time.monotonic() - said_at >= _STATUS_SECONDS:
            said_at, said_read, recent = time.monotonic(), tally.read, tally.recent()
            parts = [f"{counted(tally.read, 'record')} read", f"{tally.rejected:,} rejected"]
            parts += [] if status.lag is None else [f"{status.lag:,} unread"]
            parts += _joining(tally)
            if tally.scored:
                parts += [f"rolling {name} {recent[name]:.1%}" for name in ("accuracy", "coverage")]
            figures = {"read": tally.read, "rejected": tally.rejected, "lag": status.lag}
            say(
                f"So far: {', '.join(parts)}.",
                **figures,
                **{f"rolling_{name}": value for name, value in recent.items()},
            )

    yield watch


def summarize(tally: Tally, started: float, *, predicted: bool, learned: bool) -> None:
    parts = []
    if predicted:
        unanswered = f" ({tally.unanswered:,} with no answer)" if tally.unanswered else ""
        parts.append(f"{tally.accepted:,} predicted{unanswered}")
    if learned:
        blank = f" ({tally.blank:,} with no text)" if tally.blank else ""
        parts.append(f"{tally.labelled:,} learned{blank}")
    if not predicted and tally.accepted > tally.labelled:
        parts.append(f"{tally.accepted - tally.labelled:,} unlabelled")
    parts += [*_joining(tally), f"{tally.rejected:,} rejected"]
    seconds = time.monotonic() - started
    say(f"Read {counted(tally.read, 'record')} in {seconds:.1f} s: {', '.join(parts)}.")
    if tally.scored:
        accuracy, labelled = tally.right / tally.scored, counted(tally.scored, "labelled document")
        first, answers = ", each predicted first" * learned, ""
        if tally.unsure and tally.answered:
            answers = f", and {tally.answered_right / tally.answered:.1%} of the answers right"
        say(f"Accuracy {accuracy:.1%} on {labelled}{first}; {_coverage(tally)}{answers}.")


def _coverage(tally: Tally) -> str:
    return f"coverage {tally.answered / tally.scored:.1%}"


def _joining(tally: Tally) -> list[str]:
    counts = [
        (tally.corrected, "label", "corrected"),
        (tally.repeated, "label", "repeated"),
        (tally.waiting_documents, "document", "waiting for a label"),
        (tally.waiting_labels, "label", "waiting for a document"),
        (tally.expired_documents, "document", "expired"),
        (tally.expired_labels, "label", "expired"),
    ]
    return [f"{counted(number, noun)} {what}" for number, noun, what in counts if number]
