"""The words answer first, and only what they leave in doubt is encoded."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from streamborn.engines.born.engine import Engine
from streamborn.engines.dense import experts
from streamborn.engines.dense.cascade import Choice, Verdicts
from streamborn.engines.dense.experts import Experts
from streamborn.engines.dense.memory import Example
from streamborn.engines.familiarity import Familiarity
from streamborn.engines.tasks import NO_CLASS, NO_PROBABILITIES, NO_TARGETS, single_task
from streamborn.features.embedding import Embedder, key_of
from streamborn.features.featurizer import Chunk
from streamborn.kernels.arrays import Array
from streamborn.plugins import Batch

_MOST_CELLS = 1 << 21  # documents times classes, in one piece
_NOT_IN_DOUBT = 1.0  # added to the words' familiarity, which puts it above that of any vector
_SAME = 0.9999  # as a cosine


class Settings(NamedTuple):
    """The options that the cascade and the experts go by."""

    encode_below: float
    max_examples: int
    keep_excerpts: bool
    half_life: float | None
    multi_label: bool


class SemanticEngine:
    """The words never depend on the vectors. So they do a whole piece, and then all is encoded."""

    def __init__(self, words: Engine, embedder: Embedder, settings: Settings) -> None:
        self.words = words
        self.last_task = single_task(NO_CLASS, 0)
        self.of_words = Familiarity("words")  # for the cascade
        self._embedder = embedder
        self._settings = settings
        self.class_weight = words.class_weight
        self.added_weight = words.added_weight
        self.why_inexact = words.why_inexact
        self.top_words = words.top_words
        self.explain = words.explain
        encode_below = 1 if embedder.is_given else settings.encode_below  # those cost nothing
        self._experts = Experts(
            encode_below, settings.max_examples, settings.half_life, settings.multi_label
        )

    @property
    def n_classes(self) -> int:
        return self.words.n_classes

    def predict_one(self, chunk: Chunk, probabilities: Array = NO_PROBABILITIES) -> int:
        self.last_task = single_task(NO_CLASS, 0)
        self.run_many([chunk], self.last_task, True, probabilities)
        return int(self.last_task["best"][0])

    def learn_one(self, chunk: Chunk, k: int, weight: float) -> None:
        self.last_task = single_task(k, weight)
        self.run_many([chunk], self.last_task, False, NO_PROBABILITIES)

    def run_many(
        self,
        chunks: Iterable[Chunk],
        tasks: Array,
        predict: bool,
        probabilities: Array,
        targets: Array = NO_TARGETS,
    ) -> None:
        """It predicts even if nobody asks, since that decides what is encoded."""
        width = max(self.n_classes, tasks["k"].max(initial=0) + 1, targets.shape[1])
        for span, piece in _pieces(chunks, max(_MOST_CELLS // width, 1)):
            shares = np.zeros((span.stop - span.start, width))
            self.words.run_many([piece], tasks[span], True, shares, targets[span])
            self.of_words.judge(tasks[span])
            tasks["familiarity"][span] += _NOT_IN_DOUBT
            verdicts = Verdicts.of(tasks[span], shares[:, : targets.shape[1]], targets[span])
            self._consult_experts(piece, tasks[span], shares, verdicts)
            if probabilities.size:
                probabilities[span] = shares

    def _consult_experts(
        self, piece: Chunk, tasks: Array, shares: Array, verdicts: Verdicts
    ) -> None:
        """Learn from the vectors, and put the pool's answers in place of the words'."""
        own = self._experts
        has_features = np.diff(piece.bags.bounds) > 0
        own.cascade.grow(classes=self.n_classes)
        before = own.cascade.snapshot()
        batch = piece.batch
        choices = list(own.cascade.choose(batch, tasks, has_features, verdicts))
        if not (batch and choices):
            return
        try:
            vectors = self._embedder.vectors(batch.select([each.d for each in choices]))
        except BaseException:  # such as a Ctrl-C; only the words have then learned this piece
            own.cascade.restore(before)
            raise
        with _one_thread():
            for choice, x in zip(choices, vectors, strict=True):
                task = tasks[choice.d]
                own.grow(task["n_classes"], len(x))
                if choice.answers:
                    self._answer(choice, task, shares[choice.d, : task["n_classes"]], x)
                if choice.is_sorted:
                    own.pool.lean_on_words()
                if choice.keeps:
                    example = self._example(batch, choice.d, x, float(task["weight"]))
                    own.keep([example._replace(k=k) for k in choice.classes], choice.elapsed)

    def _answer(self, choice: Choice, task: Any, shares: Array, x: Array) -> None:
        pool = self._experts.pool
        similarities = self._experts.memory.vectors @ x
        opinions = self._experts.opinions(shares, x, similarities)
        logits = pool.logits(opinions, x)
        shares[:] = pool.probabilities(logits)
        task["best"] = shares.argmax()
        task["probability"] = shares.max()
        task["any_known"] = True
        nearest = float(similarities.max(initial=0))
        cosine = self._experts.means.nearest_cosine(x)
        task["familiarity"] = nearest**2 * cosine * task["probability"]
        task["is_evidence"] = choice.corrects
        task["is_repeat"] = nearest > _SAME or (task["is_repeat"] and not self._embedder.is_given)
        if choice.corrects:
            targets = np.bincount(choice.classes, minlength=len(shares))
            pool.step(opinions, x, pool.slopes(logits, targets, task["weight"], choice.last_class))

    def _example(self, batch: Batch, d: int, x: Array, weight: float) -> Example:
        excerpt = b""
        if self._settings.keep_excerpts:
            excerpt = " ".join(batch.texts[d][:1000].split()).encode(errors="replace")
        key = key_of(batch, d)
        return Example(x, NO_CLASS, weight, key, excerpt, _id_of(batch, d), batch.are_class_names)

    def nearest(
        self, chunk: Chunk, k: int, n: int, as_ids: bool = False
    ) -> list[tuple[str, float]]:
        if not (chunk.batch and chunk.bags.bounds[1] and self._experts.memory.keys.size):
            return []
        [x] = self._embedder.vectors(chunk.batch)
        with _one_thread():
            return self._experts.memory.nearest(x, k, n, as_ids)

    def class_spread(self) -> float:
        return self._experts.memory.spread()

    def forget(self, chunk: Chunk, k: int, weight: float, age: int) -> bool:
        """As the words do. What can fail, which is the encoder, comes before any change."""
        own = self._experts
        n_classes = self.n_classes
        batch = chunk.batch
        key = key_of(batch, 0) if batch else -1
        receipt = own.receipts.find(key, k)
        x = self._embedder.vectors(batch)[0] if batch and receipt is not None else None
        if not self.words.forget(chunk, k, weight, age):
            return False
        own.grow(n_classes, self._embedder.length)
        own.memory.remove(key, k, _id_of(batch, 0) if batch else b"")
        if receipt is not None and x is not None:
            with _one_thread():
                own.subtract(receipt, x, k)
        if self.n_classes < n_classes:
            own.regroup(np.insert(np.arange(self.n_classes), k, NO_CLASS))
        return True

    def regroup(self, groups: Array) -> None:
        self._experts.grow(self.n_classes, self._embedder.length)
        self.words.regroup(groups)
        with _one_thread():
            self._experts.regroup(groups)

    def snapshot(self) -> Mapping[str, Array]:
        self._experts.grow(self.n_classes, self._embedder.length)
        with _one_thread():
            return {**self.words.snapshot(), **self._experts.snapshot()}

    def snapshot_later(self) -> Callable[[], Mapping[str, Array]]:
        self._experts.grow(self.n_classes, self._embedder.length)
        with _one_thread():
            words = self.words.snapshot_later()
            own = deepcopy(self._experts.snapshot())
        return lambda: {**words(), **own}

    def check(self, snapshot: Mapping[str, Array], n_classes: int) -> None:
        of_words, own = experts.split(snapshot)
        self.words.check(of_words, n_classes)
        experts.check(own, n_classes, self._embedder.length)

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        of_words, own = experts.split(snapshot)
        self.words.restore(of_words)
        self._experts.restore(own)
        if not self._settings.keep_excerpts:
            self._experts.memory.excerpts[:] = 0


def _id_of(batch: Batch, d: int) -> bytes:
    """A class's name is nobody's document, so it stands for itself."""
    ids = batch.texts if batch.are_class_names else batch.ids
    return str(ids[d]).encode(errors="replace") if ids else b""


def _pieces(chunks: Iterable[Chunk], most: int) -> Iterator[tuple[slice, Chunk]]:
    offset = 0
    for chunk in chunks:
        size = len(chunk.bags.bounds) - 1
        for start in range(0, size, most):
            stop = min(start + most, size)
            yield slice(offset + start, offset + stop), chunk.part(start, stop)
        offset += size


_thread_pools = cache(ThreadpoolController)
_limit_lock = threading.RLock()


@contextmanager
def _one_thread() -> Iterator[None]:
    """These products are too small for more, and the number of threads would move their bits.

    The limit holds for the whole process, so models in several threads take turns.
    """
    with _limit_lock, _thread_pools().limit(limits=1, user_api="blas"):
        yield
