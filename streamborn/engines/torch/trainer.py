"""Predicts documents, queues them, and takes a step whenever the queue is full."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy

import numpy as np
import torch

from streamborn.engines.tasks import NO_CLASS, NO_PROBABILITIES, single_task
from streamborn.engines.torch import snapshot as stored
from streamborn.engines.torch.answers import answer
from streamborn.engines.torch.batch import upload, upload_dense
from streamborn.engines.torch.devices import working_on
from streamborn.engines.torch.parameters import Parameters
from streamborn.engines.torch.queue import Examples, Queue
from streamborn.features.eviction import survivors
from streamborn.features.featurizer import Chunk
from streamborn.features.lexicon import Lexicon, Rows
from streamborn.features.vocabulary import UNKNOWN, Vocabulary
from streamborn.kernels.arrays import Array, group_sums

_MOST_CELLS = 1 << 22  # terms times classes, in one prediction


class Trainer:
    """Only a step changes the scores, so the documents between two steps are scored at once."""

    lexicon: Lexicon
    _queue: Queue
    _class_documents: Array
    _class_weights: Array
    _evicted_words: int
    _has_unused_words = False
    _unplaced: tuple[dict[str, Array], int] | None  # arrays of parameters, and their classes

    def __init__(
        self,
        parameters: Parameters,
        batch_size: int,
        max_wait: float | None,
        cap: int | None,
        is_dense: bool,
    ) -> None:
        """If `is_dense`, its words are the coordinates of signed unit vectors."""
        self._cap = cap
        self._is_dense = is_dense
        self._upload = upload_dense if is_dense else upload
        self._parameters = parameters
        self._batch_size = batch_size
        self._max_wait = max_wait
        self.restore(stored.empty(parameters))

    @property
    def n_classes(self) -> int:
        return len(self._class_weights)

    @property
    def reference(self) -> float:
        return self._parameters.reference

    def class_weight(self, k: int) -> float:
        return float(self._class_weights[k]) if k < self.n_classes else 0.0

    def added_weight(self, total: float, largest: float) -> float:
        return total

    def predict_one(self, chunk: Chunk, probabilities: Array = NO_PROBABILITIES) -> int:
        task = single_task(NO_CLASS, 0)
        self.run_many([chunk], task, True, probabilities)
        return int(task["best"][0])

    def learn_one(self, chunk: Chunk, k: int, weight: float) -> None:
        self.run_many([chunk], single_task(k, weight), False, NO_PROBABILITIES)

    def run_many(
        self, chunks: Iterable[Chunk], tasks: Array, predict: bool, probabilities: Array
    ) -> None:
        self._drop_unused_words()
        self.step_if_overdue()
        for span, rows, learns in self._pieces(chunks, tasks):
            if predict:
                self._answer(rows, learns, tasks[span], probabilities[span])
            if learns.any():
                self._enqueue(_examples(rows, tasks[span], learns))

    def epochs(
        self, chunks: Iterable[Chunk], tasks: Array, random: np.random.Generator
    ) -> Iterator[None]:
        """Learn the documents in order, and then again and again, shuffled. They count once."""
        chunks = list(chunks)
        self.run_many(chunks, tasks, False, NO_PROBABILITIES)
        self.flush()
        yield
        rows = self._looked_up(chunks)  # afresh, since eviction renumbers words
        examples = _examples(rows, tasks, (tasks["k"] != NO_CLASS) & (rows.lengths() > 0))
        del chunks, rows
        while True:
            order = random.permutation(len(examples.classes))
            for start in range(0, len(order), self._batch_size):
                self._step(examples.chosen(order[start : start + self._batch_size]))
            yield

    def step_if_overdue(self) -> bool:
        is_overdue = self._queue.has_waited(self._max_wait)
        if is_overdue:
            self.flush()
        return is_overdue

    def flush(self) -> None:
        if len(self._queue):
            examples = self._queue.contents()
            parameters = self._placed()
            with working_on(parameters.device):
                parameters.reserve(len(self.lexicon.vocabulary), self.n_classes)
            self.lexicon.count(examples.rows)
            self._queue = Queue()
            self._step(examples)
            if self._cap and self.lexicon.n_known > self._cap:
                is_kept = survivors(self.lexicon.frequencies, self._cap, self._evicted_words)
                self._evicted_words += int(np.count_nonzero(~is_kept))
                self._keep_words(is_kept)

    def uncount(self, chunks: Iterable[Chunk]) -> None:
        """Take documents out of their words' frequencies, and drop the words left with none."""
        self.flush()
        words = self._looked_up(chunks).words
        frequencies = self.lexicon.frequencies
        np.subtract.at(frequencies, words[words != UNKNOWN], 1)
        self._has_unused_words = True  # dropping them takes a pass, so it waits for the next use

    def expect_again(self, chunk: Chunk) -> None:
        """Uncount a document that will be learned once more, so that it still counts once."""
        words = self._looked_up([chunk]).words
        lexicon = self.lexicon
        if (words >= lexicon.n_known).any() or not lexicon.frequencies[words[words >= 0]].all():
            self.flush()  # it is itself still queued
            words = self._looked_up([chunk]).words
            lexicon = self.lexicon
        words = words[words != UNKNOWN]
        lexicon.frequencies[words] = np.maximum(lexicon.frequencies[words] - 1, 0)

    def regroup(self, groups: Array) -> None:
        self.flush()
        old = self.snapshot()
        new = {name: group_sums(old[name], groups) for name in ("class_documents", "class_weights")}
        new["stepped_classes"] = np.array([len(new["class_weights"])])
        new["word_documents"] = np.minimum(old["word_documents"], new["class_documents"].sum())
        self.restore({**old, **new, **self._parameters.regrouped(old, groups)})

    def _drop_unused_words(self) -> None:
        if self._has_unused_words:
            self._has_unused_words = False
            self._keep_words(self.lexicon.frequencies > 0)

    def _keep_words(self, is_kept: Array) -> None:
        self.restore(stored.of_words(self.snapshot(), is_kept, self._parameters))

    def _looked_up(self, chunks: Iterable[Chunk]) -> Rows:
        return Rows.joined(
            [
                self.lexicon.rows(each, 0, np.zeros(len(each.bags.bounds) - 1, bool))
                for each in chunks
            ]
        )

    def _pieces(self, chunks: Iterable[Chunk], tasks: Array) -> Iterator[tuple[slice, Rows, Array]]:
        """Cut the documents wherever the queue will be full. Yield which of each piece to learn."""
        offset = 0
        for chunk in chunks:
            bounds = chunk.bags.bounds
            start = 0
            own = tasks[offset : offset + len(bounds) - 1]
            learns = (own["k"] != NO_CLASS) & (own["weight"] > 0) & (bounds[1:] > bounds[:-1])
            learned = np.concatenate([[0], np.cumsum(learns)])
            while start < len(own):
                room = self._batch_size - len(self._queue)
                most_terms = _MOST_CELLS // max(self.n_classes, 1)
                full = np.searchsorted(learned, learned[start] + room)
                large = np.searchsorted(bounds, bounds[start] + most_terms)
                stop = max(start + 1, int(min(full, large, len(own))))
                rows = self.lexicon.rows(chunk, start, learns[start:stop])
                yield slice(offset + start, offset + stop), rows, learns[start:stop]
                start = stop
            offset += len(own)

    def _enqueue(self, examples: Examples) -> None:
        new = max(0, examples.classes.max(initial=-1) + 1 - self.n_classes)
        if new:
            self._class_weights = np.pad(self._class_weights, (0, new))
            self._class_documents = np.pad(self._class_documents, (0, new))
        np.add.at(self._class_weights, examples.classes, examples.weights)
        np.add.at(self._class_documents, examples.classes, 1)
        self._queue.add(examples)
        if len(self._queue) >= self._batch_size:
            self.flush()

    def _step(self, examples: Examples) -> None:
        parameters = self._placed()
        points = self._points(examples.rows)
        weights = examples.weights / self._batch_size
        with working_on(parameters.device):
            batch = self._upload(points, parameters.device, examples.classes, weights)
            parameters.grow(batch, self.lexicon.n_known, self.n_classes)
            parameters.step(batch)

    def _points(self, rows: Rows) -> Rows:
        if self._is_dense:
            return self.lexicon.signed_points(rows)
        return self.lexicon.points(rows, self._parameters.idf_power)

    def _answer(self, rows: Rows, learns: Array, tasks: Array, probabilities: Array) -> None:
        points = self._points(rows)
        tasks["any_known"] = points.lengths() > 0
        logits = self._logits(points) if len(points.words) else None
        shares = answer(tasks, learns, logits, self._class_weights)
        if probabilities.size:
            probabilities[:, : shares.shape[1]] = shares

    def _logits(self, points: Rows) -> Array:
        parameters = self._placed()
        with working_on(parameters.device):
            logits = parameters.logits(self._upload(points, parameters.device))
        return logits.cpu().numpy().astype(np.float64)

    def contributions(self, chunk: Chunk, k: int) -> tuple[Array, Array]:
        """List a document's known words, and each one's coordinate times its weight for a class."""
        points = self._points(self._looked_up([chunk]))
        return points.words, points.values * self.weights(points.words, k)

    def weights(self, words: Array, k: int) -> Array:
        parameters = self._placed()
        if k >= parameters.n_classes:
            return np.zeros(len(words))
        weights = parameters.weights(torch.from_numpy(words).to(parameters.device), k).cpu().numpy()
        return weights.astype(np.result_type(weights, np.float64))

    def _placed(self) -> Parameters:
        """A model that is loaded only to be given another device never touches this one."""
        if self._unplaced:
            arrays, n_classes = self._unplaced
            with working_on(self._parameters.device):
                self._parameters.load(arrays, self.lexicon.n_known, n_classes)
            self._unplaced = None
        return self._parameters

    def snapshot_later(self) -> Callable[[], stored.Snapshot]:
        arrays = deepcopy(self.snapshot())  # on the CPU, an array may be its tensor's own memory
        return lambda: arrays

    def snapshot(self) -> stored.Snapshot:
        self._drop_unused_words()
        vocabulary = self.lexicon.vocabulary
        (rows, classes, weights) = self._queue.contents()
        spellings, spelling_lengths = vocabulary.export(np.ones(len(vocabulary), np.bool_))
        parameters = self._parameters
        with working_on(parameters.device):
            arrays, stepped = self._unplaced or (parameters.arrays(), parameters.n_classes)
        return arrays | {
            "spellings": spellings,
            "spelling_lengths": spelling_lengths,
            "word_documents": self.lexicon.frequencies.copy(),
            "class_documents": self._class_documents.copy(),
            "class_weights": self._class_weights.copy(),
            "stepped_classes": np.array([stepped], np.int64),
            "evicted_words": np.array([self._evicted_words], np.int64),
            "queue_words": rows.words,
            "queue_values": rows.values,
            "queue_lengths": rows.lengths(),
            "queue_use_idf": rows.use_idf,
            "queue_classes": classes,
            "queue_weights": weights,
        }

    def check(self, snapshot: stored.Snapshot, n_classes: int) -> None:
        stored.check(snapshot, n_classes, self._parameters, self._is_dense)

    def restore(self, snapshot: stored.Snapshot) -> None:
        self._evicted_words = int(snapshot["evicted_words"][0])
        self._parameters.tensors = {}
        self._class_documents = snapshot["class_documents"].copy()
        self._class_weights = snapshot["class_weights"].copy()
        bounds = np.concatenate([[0], np.cumsum(snapshot["queue_lengths"])])
        rows = Rows(
            snapshot["queue_words"], snapshot["queue_values"], bounds, snapshot["queue_use_idf"]
        )
        self._queue = Queue()
        self._queue.add(Examples(rows, snapshot["queue_classes"], snapshot["queue_weights"]))
        vocabulary = Vocabulary(snapshot["spellings"], snapshot["spelling_lengths"])
        counted = int(self._class_documents.sum()) - len(self._queue)
        self.lexicon = Lexicon(vocabulary, snapshot["word_documents"], counted)
        self._unplaced = stored.of_parameters(snapshot), int(snapshot["stepped_classes"][0])


def _examples(rows: Rows, tasks: Array, learns: Array) -> Examples:
    return Examples(rows, tasks["k"], tasks["weight"]).chosen(np.flatnonzero(learns))
