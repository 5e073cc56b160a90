"""How another thread reads a running job: a page at a time, and with a copy of its model."""

import random
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from copy import deepcopy
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from streamborn.kernels.arrays import Array
from streamborn.models.trained import TrainedModel
from streamborn.plugins import LoadedEncoder, State
from streamborn.retrain.fresh_model import fresh_model
from streamborn.runtime.inbox import Needs
from streamborn.runtime.loop import Loop
from streamborn.runtime.stores.base import FolderStore
from streamborn.runtime.stores.resume import start_of
from streamborn.serve.review.queue import ReviewQueue
from streamborn.state import ledger_pages
from streamborn.state.folder import StateFolder
from streamborn.state.ledger_rows import Entry

MOST_ANSWERED = 20_000  # documents that are held at once
_MOST_CHARACTERS = 30_000_000
_MOST_TRIED = 100_000  # numbers, in search of unlabelled documents
_NUMBERS_AT_ONCE = 250
_MOST_VECTORS = 30_000
_T = TypeVar("_T")


class Unanswered(NamedTuple):
    """A sample, and the share that was left out of it for repeating an answered text."""

    entries: list[Entry]
    share_of_twins: float


class JobReader:
    """The loop does each of its tasks in a few milliseconds, between two batches."""

    def __init__(self, loop: Loop, queue: ReviewQueue) -> None:
        self.loop = loop
        self.ledger = queue.ledger
        self.backlog = queue.backlog
        self.folder = StateFolder(loop.store.job.state.path.expanduser())
        self._vectors: OrderedDict[tuple[str, int], Array] = OrderedDict()

    def run(self, task: Callable[[], _T]) -> _T:
        return self.loop.inbox.submit(task, Needs.NOTHING).result()

    def pages(self, pages: Iterator[_T]) -> Iterator[_T]:
        while True:
            page = self.run(partial(next, pages, None))
            if page is None:
                return
            yield page

    def check_running(self) -> None:
        if self.loop.inbox.is_closed():
            raise CancelledError

    def answered(self) -> tuple[list[Entry], bool]:
        """Give the latest documents that have an answer, and say whether those are all."""
        entries: dict[int, Entry] = {}
        characters = 0
        for page in self.pages(ledger_pages.answered(self.ledger)):
            if page.entries and (len(entries) >= MOST_ANSWERED or characters > _MOST_CHARACTERS):
                return list(entries.values()), False
            entries |= {each.number: each for each in page.entries}
            characters += sum(len(each.text) for each in page.entries)
        return list(entries.values()), True

    def catch_up(self) -> None:
        """Have the backlog know of every answer."""
        while not self.run(self.backlog.catch_up):
            pass

    def unlabelled(self, most: int) -> Unanswered:
        """Draw a random sample of those with no answer. The same ledger gives the same sample."""
        self.catch_up()
        ledger = self.ledger
        numbers = self.run(lambda: range(ledger.first_number(), ledger.last_number + 1))
        order = random.Random(0).sample(numbers, min(len(numbers), _MOST_TRIED))
        entries: list[Entry] = []
        characters = twins = 0
        for start in range(0, len(order), _NUMBERS_AT_ONCE):
            page = self.run(partial(self._unanswered, order[start : start + _NUMBERS_AT_ONCE]))
            entries += [each for each, has_twin in page if not has_twin]
            twins += sum(has_twin for _, has_twin in page)
            characters += sum(len(each.text) for each, _ in page)
            if len(entries) >= most or characters > _MOST_CHARACTERS:
                break
        return Unanswered(entries[:most], twins / max(twins + len(entries), 1))

    def _unanswered(self, numbers: Sequence[int]) -> list[tuple[Entry, bool]]:
        entries = ledger_pages.unlabelled(self.ledger, numbers)
        return [(e, self.backlog.twin_of(e) is not None) for e in entries if e.answer() is None]

    def present_model(self) -> TrainedModel:
        return self._with_cached_vectors(self.run(self._model_maker)())

    def _model_maker(self) -> Callable[[], TrainedModel]:
        classifier = self.loop.store.classifier
        plugin = classifier.model.plugin
        fields = classifier.model.fields
        evidence = deepcopy(classifier.scorer.policy.evidence())
        dump = classifier.learner.dump_later() or partial(deepcopy, classifier.learner.dump())
        return lambda: TrainedModel(
            plugin, plugin.restore(dump()), fields=fields, evidence=evidence
        )

    def first_models(self, present: TrainedModel) -> tuple[Callable[[], TrainedModel], bool]:
        """Give a maker of models that are as the job's was before its first label. Also say whether
        they truly are, since the model that it started from may be gone."""
        store = self.loop.store
        assert isinstance(store, FolderStore)
        start_from = start_of(store.job, store.base)
        fresh = fresh_model(store.job, present, replace(store.base, start_from=start_from))
        plugin = fresh.model.plugin
        state: State = fresh.model.learner.dump()

        def make() -> TrainedModel:
            return self._with_cached_vectors(TrainedModel(plugin, plugin.restore(deepcopy(state))))

        return make, fresh.why_no_start is None

    def _with_cached_vectors(self, model: TrainedModel) -> TrainedModel:
        encoder = model.learner.load_encoder()
        if encoder:
            model.learner.use_encoder(encoder._replace(encode=partial(self._encode, encoder)))
        return model

    def _encode(self, encoder: LoadedEncoder, texts: Sequence[str]) -> Array:
        rows = []
        for start in range(0, len(texts), encoder.batch_size):
            self.check_running()
            some = texts[start : start + encoder.batch_size]
            keys = {text: (encoder.fingerprint, hash(text)) for text in some}
            found = {text: self._vectors.get(key) for text, key in keys.items()}
            new = [text for text, vector in found.items() if vector is None]
            if new:
                found |= zip(new, encoder.encode(new), strict=True)
            self._vectors.update((keys[text], np.array(found[text])) for text in new)
            rows += [found[text] for text in some]
        while len(self._vectors) > _MOST_VECTORS:
            self._vectors.popitem(last=False)
        return np.array(rows)
