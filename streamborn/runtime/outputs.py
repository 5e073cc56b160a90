"""Open sinks."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from itertools import groupby, product
from pathlib import Path
from typing import Any, cast

from streamborn._errors import SettingsError
from streamborn.documents import lines
from streamborn.documents.document import Outcome, Reject, Result
from streamborn.plugins import BLANK_LINE, Sink, Writer
from streamborn.plugins.registry import resolve
from streamborn.runtime.feeds import READ_TIMEOUT
from streamborn.settings.job import Job, position_key
from streamborn.storage.kept_rejects import KeptRejects

_log = logging.getLogger(__name__)


class Outputs:
    """Writes each outcome's line. With no writer, results go nowhere and rejects to the log."""

    def __init__(
        self, writers: Mapping[str, Writer], may_abstain: bool = False, audit: float = 0
    ) -> None:
        self.writers, self._may_abstain, self._audit = writers, may_abstain, audit
        self._rejects = writers.get("rejects") or resolve(Sink, "stderr").open(None)
        self._reject_line = lines.reject_line if "rejects" in writers else lines.logged_reject_line

    def write(self, outcomes: Sequence[Outcome]) -> None:
        run: Iterable[Any]
        for kind, run in groupby(outcomes, type):  # so that a shared sink gets both kinds in order
            (self._write_results if kind is Result else self._write_rejects)(list(run))

    def _write_results(self, results: list[Any]) -> None:
        if "sink" in self.writers:
            self.writers["sink"].write(lines.answer_lines(results, self._may_abstain))
        self.write_unsure(results)

    def write_unsure(self, results: list[Result]) -> None:
        if "unsure" in self.writers and (unsure := lines.unsure_lines(results, self._audit)):
            self.writers["unsure"].write(unsure)

    def _write_rejects(self, rejects: list[Any]) -> None:
        if written := [self._reject_line(each) for each in rejects if each.reason != BLANK_LINE]:
            self._rejects.write(written)


class LineForLine(Outputs):
    """Also gives a rejected or blank line a line among the predictions."""

    def __init__(self, writer: Writer, may_abstain: bool, blanks: Mapping[str, Any]) -> None:
        super().__init__({"sink": writer}, may_abstain)
        self._blanks = blanks

    def _write_rejects(self, rejects: list[Any]) -> None:
        super()._write_rejects(rejects)
        self.writers["sink"].write([lines.no_answer_line(each, self._blanks) for each in rejects])


class JobSinks(Outputs):
    """A job's sinks or, unless it `predicts`, only the one for its rejects."""

    def __init__(
        self, job: Job, predicts: bool, positions: Mapping[str, Any], opened: ExitStack
    ) -> None:
        sinks = {r: sink for r, sink in job.sinks().items() if predicts or r == job.rejects_role()}
        keys = {role: position_key(role, sink) for role, sink in sinks.items()}
        check_sinks(job)
        shared = job.sink.open_in(job.connectors(), positions.get(keys["sink"])) if predicts else {}
        self.by_role = {
            role: opened.enter_context(
                closing(shared.get(role) or sink.open(positions.get(keys[role])))
            )
            for role, sink in sinks.items()
        }
        self._by_key = {keys[role]: writer for role, writer in self.by_role.items()}
        rejects = {"rejects": self.by_role[role]} if (role := job.rejects_role()) else {}
        writers = {role: each for role, each in self.by_role.items() if predicts} | rejects
        super().__init__(writers, job.answers.may_abstain, job.answers.audited_share)
        self._kept_rejects = KeptRejects(job.state.path.expanduser())
        self._has_kept_rejects = False
        self._keep_seconds = timedelta(days=1).total_seconds() * job.learning.keep_days
        refuse_loops(job)  # only now does a glob find the sinks' files

    def write_and_keep_rejects(self, outcomes: Sequence[Outcome]) -> None:
        """For a source that cannot be read again, whose rejects would otherwise be lost."""
        rejects = [each for each in outcomes if type(each) is Reject and each.reason != BLANK_LINE]
        if rejects and "rejects" not in self.writers:
            if not self._has_kept_rejects:
                _log.info("Rejected records are kept in %s.", self._kept_rejects.path)
            self._has_kept_rejects = True
            self._kept_rejects.add([cast(Any, lines.reject_line(each).payload) for each in rejects])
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
            if not is_device and (other := users.setdefault(file.resolve(), role)) != role:
                raise SettingsError(
                    f"{file} belongs to both [{other}] and [{role}]; move one of them"
                )
