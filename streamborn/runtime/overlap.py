"""Lets the model work on one batch while the job writes the last and prepares the next."""

import sys
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack

from streamborn.documents.document import Document, Outcome, Parsed
from streamborn.kernels.threads import helper_thread
from streamborn.learning.processor import ModelProcessor

_LEAST_FOR_HELPER = 64  # documents in a batch; fewer are answered at once
# After each kernel the helper waits for the interpreter's lock, by default for longer than it ran.
_SWITCH_SECONDS = 0.0005


class Overlap:
    """Processes batches in order, but may return each one's outcomes with the next call."""

    def __init__(self, processor: ModelProcessor, is_allowed: bool, opened: ExitStack) -> None:
        self._processor = processor
        self._helper: Executor | None = None
        self.under_way: tuple[Sequence[Parsed], Future[list[Outcome]]] | None = None
        if is_allowed and processor.classifier.wants_thread():
            opened.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
            self._helper = opened.enter_context(helper_thread())

    def process(self, parsed: Sequence[Parsed]) -> list[Outcome]:
        documents = [each for each in parsed if type(each) is Document] if self._helper else []
        if not self._helper or len(documents) < _LEAST_FOR_HELPER:
            return self.finish() + self._processor.process(parsed)
        classifier, texts = self._processor.classifier, None
        if self.under_way and not self.under_way[1].done():  # this evens out the threads' work
            texts = classifier.tokenized(documents)
        future = self._helper.submit(self._processor.predict, documents, texts)
        outcomes, self.under_way = self.finish(), (parsed, future)
        return outcomes

    def finish(self) -> list[Outcome]:
        """Wait for the batch that is under way, if one is."""
        if not self.under_way:
            return []
        (parsed, future), self.under_way = self.under_way, None
        return self._processor.process(parsed, future.result())
