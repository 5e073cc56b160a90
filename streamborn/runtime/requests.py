"""Takes the records that come over HTTP down a job's pipeline, and into its journal."""

from collections.abc import Sequence

from streamborn._errors import SettingsError
from streamborn.documents.document import Kind, Outcome, Parsed, Reject, results_in
from streamborn.plugins import Codec, Message
from streamborn.plugins.registry import resolve
from streamborn.runtime.order import request_steps
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.sinks import JobSinks
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import Store
from streamborn.state.journal import Journal
from streamborn.state.journal_steps import Received

_IN_JOURNAL = "some records that came over HTTP are not yet in a checkpoint"


class Requests:
    """It runs on the loop's thread. Only a job that takes labels has a journal to write to."""

    def __init__(
        self,
        store: Store,
        pipeline: Pipeline,
        sinks: JobSinks,
        journal: Journal | None,
        status: Status,
    ) -> None:
        self._pipeline = pipeline
        self._sinks = sinks
        self._journal = journal if store.takes_labels else None
        self._status = status
        self._codec = resolve(Codec, "json")
        self._unsaved_kinds: set[Kind] = set()

    def parse(self, messages: Sequence[Message], kind: Kind) -> list[Parsed]:
        return self._pipeline.parser(kind).parse(messages, self._codec)

    def process(self, parsed: list[Parsed], kind: Kind) -> list[Outcome]:
        """Call `save` before any caller hears of these outcomes."""
        if kind is Kind.TRIAL:
            return self._pipeline.process_parsed(parsed, kind)
        self._status.note_read(len(parsed))
        outcomes = self._pipeline.process_parsed(parsed, kind)
        self._conclude(outcomes, kind)
        self._status.note_written(but_for_last_read=False)
        if self._journal:
            for step in request_steps(kind, outcomes):
                self._journal.note(step)
                self._unsaved_kinds.add(kind)
        return outcomes

    def save(self) -> str | None:
        """Write the journal. If that fails, say why: the labels may then not outlive a kill."""
        if not self._journal:
            return None
        if self._unsaved_kinds:
            self._journal.write(durably=self._unsaved_kinds != {Kind.QUESTION})
            self._unsaved_kinds.clear()
        return self._journal.failure

    def repeat(self, step: Received) -> None:
        """After a kill, do again what was acknowledged."""
        if not self._journal:
            raise SettingsError(f"{_IN_JOURNAL}; run the job once with learning enabled")
        outcomes = self._pipeline.process_parsed([r.document() for r in step.records], step.kind)
        for outcome in outcomes:
            if isinstance(outcome, Reject):
                raise SettingsError(
                    f"{_IN_JOURNAL}, and one is now refused: {outcome.reason}. Run the job once "
                    "with the settings that it had."
                )
        self._conclude(outcomes, step.kind)

    def _conclude(self, outcomes: list[Outcome], kind: Kind) -> None:
        if kind is Kind.QUESTION:
            self._sinks.write_unsure(results_in(outcomes))
