"""Lets the model work on one batch while the job writes the last and prepares the next."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack

from streamborn.answers.classifier import Classifier
from streamborn.documents.document import Document, Kind, Outcome, batch_of
from streamborn.documents.stage import Stage
from streamborn.kernels.threads import helper_thread

_LEAST_FOR_HELPER = 64  # documents in a batch; fewer are answered at once
# After each kernel the helper waits for the interpreter's lock, by default for longer than it ran.
_SWITCH_SECONDS = 0.0005


class Overlap(Stage):
    """Has a helper thread do a classifier's predicting and learning. It takes batches in order."""

    def __init__(self, classifier: Classifier, opened: ExitStack) -> None:
        self._classifier = classifier
        self._plugin = classifier.model.plugin  # a rebuild may bring one that gains nothing
        self._last: Future[list[Outcome]] | None = None
        opened.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._helper = opened.enter_context(helper_thread())

    def start(self, documents: Sequence[Document]) -> Callable[[], list[Outcome]] | None:
        classifier = self._classifier
        if len(documents) < _LEAST_FOR_HELPER or classifier.model.plugin != self._plugin:
            return None
        batch = batch_of(documents, with_labels=classifier.learns)
        if self._last and not self._last.done():  # this evens out the threads' work
            batch.prepared = classifier.learner.prepare(batch)
        future = self._helper.submit(classifier.classify, documents, classifier.learns, batch)
        self._last = future
        return lambda: classifier.decide(future.result())

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        return self._classifier.process(documents, kind)

    def undo_half_written(self, halves: Sequence[Document], kind: Kind) -> None:
        self._classifier.undo_half_written(halves, kind)

    def warn(self) -> None:
        self._classifier.warn()
