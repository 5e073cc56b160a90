"""streamborn check"""

from collections.abc import Sequence
from contextlib import chdir
from typing import TYPE_CHECKING

from streamborn._errors import StreambornError
from streamborn.cli import arguments
from streamborn.cli.terminal import counted, print_table, printable, say, warn

if TYPE_CHECKING:
    from streamborn.plugins import Message
    from streamborn.runtime.job import Job

_SHOWN_RECORDS = 5
_SHOWN_CHARACTERS = 60


def check(job_file: arguments.JobFile) -> None:
    """Check a job's settings, source and sinks, and change nothing.

    It shows a few records as the job would read them, and is safe while the job runs.
    """
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.job import read_job
    from streamborn.runtime.rehearsal import sample, try_parts

    job = read_job(job_file)
    with chdir(job_file.parent):
        for table, found in try_parts(job):
            print(f"{table:<9}{printable(found)}", flush=True)
        for role, source in job.sources().items():
            messages, are_unread = sample(job, role)
            found = "its next records" if are_unread else "all read; its first records"
            print(f"{role:<9}{name_of(source)}, {found if messages else 'no record to show'}")
            if messages:
                _show(messages, job, role)
    say("The job is ready to run. Nothing was changed.")


def _show(messages: "Sequence[Message]", job: "Job", role: str) -> None:
    from streamborn.runtime.records import Label, Parser, Reject

    parser, rows, reasons = Parser(job.fields, needs_text=role == "source"), [], []
    parse = parser.parse if role == "source" else parser.parse_label
    for message in messages:
        parsed = parse(message, job.sources()[role].codec)
        if isinstance(parsed, Reject):
            reasons.append(f"{message.origin}: {parsed.reason}")
            rows.append([message.origin, "", f"(rejected: {_short(parsed.reason)})"])
        else:
            text = "" if isinstance(parsed, Label) else parsed.text
            rows.append([_short(str(parsed.id)), _short(parsed.label or ""), _short(text)])
    print()
    print_table(["id", "label", "text"], rows[:_SHOWN_RECORDS])

    tried = counted(len(messages), "record")
    # One bad message at the head of a working job's topic says nothing about its settings.
    if len(reasons) == len(messages) > 1:
        raise StreambornError(f"all of {tried} would be rejected, such as {reasons[0]}")
    if reasons:
        warn(f"{len(reasons)} of {tried} would be rejected, such as {reasons[0]}")
    cause = parser.unseen(job.expects_inline_labels())
    if cause and role == "source" and len(reasons) < len(messages):
        warn(f"The records had {cause}.")


def _short(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
