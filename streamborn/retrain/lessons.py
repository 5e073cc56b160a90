"""What teaching a candidate takes, wherever it is done."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from streamborn.runtime.job import Job, position_key
from streamborn.runtime.joining import Classify
from streamborn.runtime.pipeline import READ_TIMEOUT, Route
from streamborn.runtime.records import Document
from streamborn.runtime.steps import Outcome


class Rejects:
    """The one sink of a retraining. It shares its position with `run`."""

    def __init__(self, job: Job, positions: Mapping[str, Any], opened: ExitStack) -> None:
        self.writer = None
        if job.rejects and (role := job.rejects_role()):
            self._key = position_key(role, job.rejects)
            self.writer = opened.enter_context(closing(job.rejects.open(positions.get(self._key))))

    def wait_for_room(self) -> None:
        while self.writer and not self.writer.ready(READ_TIMEOUT, to_flush=False):
            pass

    def flush(self) -> dict[str, Any]:
        return {self._key: self.writer.flush()} if self.writer else {}


def without(forgotten: Collection[str]) -> Route | None:
    """Keep a rebuild from learning again what was forgotten."""

    def route(documents: Sequence[Document], classify: Classify) -> Sequence[Outcome]:
        return classify(
            [d._replace(label=None) if str(d.id) in forgotten else d for d in documents]
        )

    return route if forgotten else None
