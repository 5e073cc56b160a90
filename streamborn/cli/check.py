"""streamborn check"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from streamborn._errors import StreambornError
from streamborn.cli import arguments
from streamborn.cli.terminal import counted, print_table, printable, say, warn

if TYPE_CHECKING:
    from streamborn.models.trained import TrainedModel
    from streamborn.plugins import Message, Teacher
    from streamborn.settings.job import Job

_SHOWN_RECORDS = 5
_SHOWN_CHARACTERS = 60


def check(job_file: arguments.JobFile) -> None:
    """Check a job's settings, source and sinks, and change nothing.

    It shows a few records as the job would read them, and is safe while the job runs. A teacher
    gets one call.
    """
    from streamborn.cli.jobs import opened_job
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.dry_run import sample, try_state
    from streamborn.settings.job import NoSource

    with opened_job(job_file, serves=True) as written:
        job, positions, model, state = try_state(written)
        for table, found in {"state": state, "model": name_of(model.plugin)}.items():
            print(f"{table:<9}{printable(found)}", flush=True)
        for role, sink in job.sinks().items():
            found = "can be written to" if sink.check() else "not tried, as its plugin has no check"
            print(f"{role:<9}{name_of(sink)}, {found}", flush=True)
        if job.http:
            print(f"{'http':<9}{printable(job.http.host)}, port {job.http.port}")
        if job.teacher:
            _show_a_reply(job.teacher, job, model)
        for role, source in job.sources().items():
            if isinstance(source, NoSource):
                continue
            messages, are_unread = sample(job, role, positions)
            found = "its next records" if are_unread else "all read; its first records"
            print(f"{role:<9}{name_of(source)}, {found if messages else 'no record to show'}")
            if messages:
                _show(messages, job, role, model)
    say("The job is ready to run. Nothing was changed.")


def _show_a_reply(teacher: "Teacher", job: "Job", model: "TrainedModel") -> None:
    from streamborn.answers.asking import label_named
    from streamborn.plugins.registry import name_of
    from streamborn.runtime.dry_run import try_teacher

    question, reply = try_teacher(teacher, job, model)
    said = _short(", ".join(reply.names))
    tokens = f", in {counted(reply.tokens, 'token')}" if reply.tokens else ""
    found = f"replied {said!r} to {_short(question.text)!r}{tokens}"
    print(f"{'teacher':<9}{name_of(teacher)}, {printable(found)}", flush=True)
    if label_named(reply.names, question.classes, question.multi_label) is None:
        warn("That reply is no class, so the job would not learn it.")


def _show(messages: "Sequence[Message]", job: "Job", role: str, model: "TrainedModel") -> None:
    from streamborn.answers.classifier import Classifier
    from streamborn.documents.document import Kind, Reject, coarse
    from streamborn.documents.labels import classes_of
    from streamborn.documents.stage import Stage
    from streamborn.runtime.pipeline import Pipeline

    kind = Kind.DOCUMENT if role == "source" else Kind.LATE_LABEL
    classifier = Classifier(model, learns=False)
    pipeline = Pipeline(job.fields, classifier, Stage(), needs_labels=job.learning.enabled)
    rows = []
    reasons = []
    for outcome in pipeline.process(messages, job.sources()[role].codec, kind):
        if isinstance(outcome, Reject):
            reasons.append(f"{outcome.message.origin}: {outcome.reason}")
            rows.append([outcome.message.origin, "", f"(rejected: {_short(outcome.reason)})"])
        else:
            document = outcome.document
            label = ", ".join(classes_of(document.label))
            text = "  ".join([_short(document.text), *coarse(document.columns)])
            rows.append([_short(str(document.id)), _short(label), text])
    print()
    print_table(["id", "label", "text"], rows[:_SHOWN_RECORDS])

    tried = counted(len(messages), "record")
    # One bad message at the head of a working job's topic says nothing about its settings.
    if len(reasons) == len(messages) > 1:
        raise StreambornError(f"all of {tried} would be rejected, such as {reasons[0]}")
    if reasons:
        warn(f"{len(reasons)} of {tried} would be rejected, such as {reasons[0]}")
    cause = pipeline.parser().missing_fields(job.expects_inline_labels())
    if cause and role == "source" and len(reasons) < len(messages):
        warn(f"The records had {cause}.")


def _short(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
