"""The progress bar, the status lines that stand in for it in a log, and the summary at the end."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from streamborn.answers.stats import RunStats, TeacherStats, Watcher
from streamborn.cli.terminal import counted, say
from streamborn.runtime.status import Status

_STATUS_SECONDS = 60


@contextmanager
def progress(action: str, show: bool = True) -> Iterator[Watcher]:
    """Show a bar with the running accuracy, if standard error is a terminal."""
    if not (show and sys.stderr.isatty()):
        yield lambda stats, fraction: None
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

        def watch(stats: RunStats, fraction: float | None) -> None:
            parts = [counted(stats.read, "record")]
            estimate, coverage = stats.overall()
            if estimate:
                parts.append(f"accuracy {estimate.accuracy:.1%}")
            if estimate and coverage is not None:
                parts.append(f"coverage {coverage:.1%}")
            if stats.rejected:
                parts.append(f"{stats.rejected:,} rejected")
            total = None if fraction is None else 1.0
            bar.update(task, total=total, completed=fraction, description=", ".join(parts))

        yield watch


@contextmanager
def status_lines(status: Status) -> Iterator[Watcher]:
    """Log how the job is doing once a minute, unless it is idle."""
    said_at = time.monotonic()
    said_read = 0

    def watch(stats: RunStats, fraction: float | None) -> None:
        nonlocal said_at, said_read
        if stats.read > said_read and time.monotonic() - said_at >= _STATUS_SECONDS:
            said_at = time.monotonic()
            said_read = stats.read
            recent = stats.recent()
            parts = [f"{counted(stats.read, 'record')} read", f"{stats.rejected:,} rejected"]
            if status.lag is not None:
                parts.append(f"{status.lag:,} unread")
            parts += _joining(stats)
            if stats.teacher and stats.teacher.documents:
                parts.append(f"{stats.teacher.share_asked():.1%} asked of the teacher")
            if stats.scored:
                parts += [
                    f"rolling {name} {recent[name]:.1%}"
                    for name in ("accuracy", "coverage")
                    if recent[name] is not None
                ]
            figures = {"read": stats.read, "rejected": stats.rejected, "lag": status.lag}
            why_absent = stats.why_no_accuracy()
            say(
                f"So far: {', '.join(parts)}."
                + (f" No accuracy: {why_absent}." if why_absent else ""),
                **figures,
                **{f"rolling_{name}": value for name, value in recent.items()},
            )

    yield watch


def summarize(
    stats: RunStats, started: float, *, predicted: bool, learned: bool, with_accuracy: bool = True
) -> None:
    parts = []
    if predicted:
        unknown = f", {stats.unknown:,} of them unknown" if stats.unknown else ""
        unanswered = f" ({stats.unanswered:,} with no answer{unknown})" if stats.unanswered else ""
        parts.append(f"{stats.accepted:,} predicted{'' if stats.teacher else unanswered}")
    if learned:
        blank = f" ({stats.blank:,} with no text)" if stats.blank else ""
        parts.append(f"{stats.labelled:,} learned{blank}")
    if not predicted and stats.accepted > stats.labelled:
        parts.append(f"{stats.accepted - stats.labelled:,} unlabelled")
    parts += [*_joining(stats), f"{stats.rejected:,} rejected"]
    if stats.blank_lines:
        parts.append(counted(stats.blank_lines, "blank line"))
    seconds = time.monotonic() - started
    say(f"Read {counted(stats.read, 'record')} in {seconds:.1f} s: {', '.join(parts)}.")
    if stats.teacher and stats.teacher.documents:
        _summarize_teacher(stats.teacher)
    if with_accuracy:
        _summarize_accuracy(stats, learned)


def _summarize_teacher(teacher: TeacherStats) -> None:
    tokens = f" and {counted(teacher.tokens, 'token')}" if teacher.tokens else ""
    cost = counted(teacher.calls, "call") + tokens
    said = (
        f"The teacher was asked about {teacher.share_asked():.1%} of "
        f"{counted(teacher.documents, 'unlabelled document')}, in {cost}, and answered "
        f"{counted(teacher.answers, 'line')}."
    )
    if teacher.missed:
        said += f" {counted(teacher.missed, 'line')} went out with no answer."
    if teacher.sampled:
        said += (
            f" The model agreed with it on {teacher.agreed:,} of "
            f"{counted(teacher.sampled, 'random document')} ({teacher.agreement():.1%})."
        )
    say(said)


def _summarize_accuracy(stats: RunStats, learned: bool) -> None:
    estimate, coverage = stats.overall()
    if not estimate:
        reason = stats.why_no_accuracy()
        if stats.scored and reason:
            say(f"There is no accuracy to report: {reason}.")
        return
    said = f"Accuracy {estimate.accuracy:.1%} on {counted(estimate.labels, 'labelled document')}"
    if learned:
        said += ", each predicted first"
    if coverage is not None:
        said += f"; coverage {coverage:.1%}"
    if (stats.unsure or stats.unknown) and estimate.answered_accuracy is not None:
        said += f", and {estimate.answered_accuracy:.1%} of the answers right"
    say(f"{said}.")


def _joining(stats: RunStats) -> list[str]:
    counts = [
        (stats.learned_before, "document", "learned before"),
        (stats.corrected, "label", "corrected"),
        (stats.repeated, "label", "repeated"),
        (stats.waiting_documents, "document", "waiting for a label"),
        (stats.waiting_labels, "label", "waiting for a document"),
        (stats.expired_documents, "document", "expired"),
        (stats.expired_labels, "label", "expired"),
    ]
    return [f"{counted(number, noun)} {what}" for number, noun, what in counts if number]
