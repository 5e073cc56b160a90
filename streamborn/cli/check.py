"""streamborn check"""

from collections.abc import Sequence
from contextlib import chdir
from typing import TYPE_CHECKING

from streamborn._errors import StreambornError
from streamborn.cli import arguments
from streamborn.cli.terminal import counted, print_table, printable, say, warn

if TYPE_CHECKING:
    from streamborn.learning.classifier import Classifier
    from streamborn.plugins import Message
    from streamborn.settings.job import Job

_SHOWN_RECORDS = 5
_SHOWN_CHARACTERS = 60


def check(job_file: arguments.JobFile) -> None:
    """Check a job's settings, source and sinks, and change nothing.

    It shows a few records as the job would read them, and is safe while the job runs.
    """
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.dry_run import sample, try_state
    from streamborn.settings.job import NoSource, read_job

    job = read_job(job_file)
    with chdir(job_file.parent):
        job, positions, classifier, state = try_state(job)
        for table, found in {"state": state, "model": name_of(classifier.model)}.items():
            print(f"{table:<9}{printable(found)}", flush=True)
        for role, sink in job.sinks().items():
            found = "can be written to" if sink.check() else "not tried, as its plugin has no check"
            print(f"{role:<9}{name_of(sink)}, {found}", flush=True)
        if job.http:
            print(f"{'http':<9}{printable(job.http.host)}, port {job.http.port}")
        for role, source in job.sources().items():
            if isinstance(source, NoSource):
                continue
            messages, are_unread = sample(job, role, positions)
            found = "its next records" if are_unread else "all read; its first records"
            print(f"{role:<9}{name_of(source)}, {found if messages else 'no record to show'}")
            if messages:
                _show(messages, job, role, classifier)
    say("The job is ready to run. Nothing was changed.")


def _show(messages: "Sequence[Message]", job: "Job", role: str, classifier: "Classifier") -> None:
    from streamborn.documents.document import Reject
    from streamborn.documents.labels import members
    from streamborn.documents.parser import LabelParser, Parser

    kind, learns = (Parser, job.learning.enabled) if role == "source" else (LabelParser, True)
    parser = kind(job.fields, learns, classifier.multi_label)
    rows, reasons = [], []
    for each in classifier.admitted(parser.parse(messages, job.sources()[role].codec), learns):
        if isinstance(each, Reject):
            reasons.append(f"{each.message.origin}: {each.reason}")
            rows.append([each.message.origin, "", f"(rejected: {_short(each.reason)})"])
        else:
            label, text = ", ".join(members(each.label)), [_short(each.text), *each.columns]
            rows.append([_short(str(each.id)), _short(label), "  ".join(text)])
    print()
    print_table(["id", "label", "text"], rows[:_SHOWN_RECORDS])

    tried = counted(len(messages), "record")
    # One bad message at the head of a working job's topic says nothing about its settings.
    if len(reasons) == len(messages) > 1:
        raise StreambornError(f"all of {tried} would be rejected, such as {reasons[0]}")
    if reasons:
        warn(f"{len(reasons)} of {tried} would be rejected, such as {reasons[0]}")
    cause = parser.missing_fields(job.expects_inline_labels())
    if cause and role == "source" and len(reasons) < len(messages):
        warn(f"The records had {cause}.")


def _short(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
