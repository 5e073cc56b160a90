"""Open sinks."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from itertools import groupby, product
from pathlib import Path
from typing import Any

from streamborn._errors import SettingsError
from streamborn.documents import output
from streamborn.documents.document import Outcome, Reject, Result
from streamborn.documents.output import LineFormat
from streamborn.plugins import BLANK_LINE, Sink, Writer
from streamborn.plugins.registry import resolve
from streamborn.runtime.sources import READ_TIMEOUT
from streamborn.settings.job import Job, position_key
from streamborn.state.kept_rejects import KeptRejects

_log = logging.getLogger(__name__)


class Outputs:
    """Writes each outcome's line. With no writer, results go nowhere and rejects to the log."""

    def __init__(self, writers: Mapping[str, Writer], lines: LineFormat | None = None) -> None:
        self.writers = writers
        self.lines = lines or LineFormat()
        self._rejects = writers.get("rejects") or resolve(Sink, "stderr").open(None)

    def write(self, outcomes: Sequence[Outcome]) -> None:
        """A label that was accepted gets no line."""
        for outcome_type, group in groupby(_with_refused_labels(outcomes), type):
            run: list[Any] = list(group)
            if outcome_type is Result:  # in turn, so that a shared sink gets both in order
                self._write_results(run)
            elif outcome_type is Reject:
                self._write_rejects(run)

    def _write_results(self, results: list[Result]) -> None:
        if "sink" in self.writers:
            self.writers["sink"].write(self.lines.answer_lines(results))
        self.write_unsure(results)

    def write_unsure(self, results: list[Result]) -> None:
        unsure = self.lines.unsure_lines(results) if "unsure" in self.writers else []
        if unsure:
            self.writers["unsure"].write(unsure)

    def _write_rejects(self, rejects: list[Reject]) -> None:
        line_of = output.reject_line if "rejects" in self.writers else output.logged_reject_line
        lines = [line_of(each) for each in rejects if each.reason != BLANK_LINE]
        if lines:
            self._rejects.write(lines)


def _with_refused_labels(outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
    """The reject of an early label comes right after its document's result."""
    if not [each for each in outcomes if type(each) is Result and each.refused_label]:
        return outcomes
    both: list[Outcome] = []
    for each in outcomes:
        both.append(each)
        if type(each) is Result and each.refused_label:
            both.append(each.refused_label)
    return both


class LineForLine(Outputs):
    """Also gives a rejected or blank line a line among the predictions."""

    def __init__(self, writer: Writer, lines: LineFormat, blanks: Mapping[str, Any]) -> None:
        super().__init__({"sink": writer}, lines)
        self._blanks = blanks

    def _write_rejects(self, rejects: list[Reject]) -> None:
        super()._write_rejects(rejects)
        self.writers["sink"].write([output.no_answer_line(each, self._blanks) for each in rejects])


class JobSinks(Outputs):
    """A job's sinks or, if it writes no `lines` of answers, only the one for its rejects."""

    def __init__(
        self, job: Job, lines: LineFormat | None, positions: Mapping[str, Any], opened: ExitStack
    ) -> None:
        rejects_role = job.rejects_role()
        sinks = {role: sink for role, sink in job.sinks().items() if lines or role == rejects_role}
        keys = {role: position_key(role, sink) for role, sink in sinks.items()}
        check_sinks(job)
        if job.is_copy():  # cutting a sink back would lose the lines of the original
            positions = {}
        shared = job.sink.open_in(job.connectors(), positions.get(keys["sink"])) if lines else {}
        self.by_role: dict[str, Writer] = {}
        for role, sink in sinks.items():
            writer = shared.get(role) or sink.open(positions.get(keys[role]))
            self.by_role[role] = opened.enter_context(closing(writer))
        self._by_key = {keys[role]: writer for role, writer in self.by_role.items()}
        writers = dict(self.by_role) if lines else {}
        if rejects_role:
            writers["rejects"] = self.by_role[rejects_role]
        super().__init__(writers, lines)
        self._kept_rejects = KeptRejects(job.state.path.expanduser())
        self._has_kept_rejects = False
        self._keep_seconds = timedelta(days=1).total_seconds() * job.learning.keep_days
        refuse_loops(job)  # only now does a glob find the sinks' files

    def write_and_keep_rejects(self, outcomes: Sequence[Outcome]) -> None:
        """For a source that cannot be read again, whose rejects would otherwise be lost."""
        rejects = [each for each in _with_refused_labels(outcomes) if type(each) is Reject]
        rejects = [each for each in rejects if each.reason != BLANK_LINE]
        if rejects and "rejects" not in self.writers:
            if not self._has_kept_rejects:
                _log.info("Rejected records are kept in %s.", self._kept_rejects.path)
            self._has_kept_rejects = True
            self._kept_rejects.add(list(map(output.reject_fields, rejects)))
        self.write(outcomes)

    def expire_kept_rejects(self) -> None:
        self._kept_rejects.expire(time.time() - self._keep_seconds)

    def ready(self, to_flush: bool) -> bool:
        """Wait a moment for room to write or, `to_flush`, for all to be delivered."""
        return all(writer.ready(READ_TIMEOUT, to_flush) for writer in self.by_role.values())

    def wait_for_room(self) -> None:
        while not self.ready(to_flush=False):
            pass

    def flush(self) -> dict[str, Any]:
        return {key: writer.flush() for key, writer in self._by_key.items()}


def check_sinks(job: Job) -> None:
    for sink in job.sinks().values():
        sink.check_in(job.connectors())
    for (reader, source), (role, sink) in product(job.sources().items(), job.sinks().items()):
        if sink.feeds(source):
            raise SettingsError(f"[{reader}] would read what [{role}] writes; change one of them")


def refuse_loops(job: Job) -> None:
    """A job must not read a file that it writes, nor write two outputs to one file."""
    users: dict[Path, str] = {}
    for role, connector in [*job.sources().items(), *job.sinks().items()]:
        for file in connector.local_files():
            is_device = file.exists() and not file.is_file()
            other = role if is_device else users.setdefault(file.resolve(), role)
            if other != role:
                raise SettingsError(
                    f"{file} belongs to both [{other}] and [{role}]; move one of them"
                )
