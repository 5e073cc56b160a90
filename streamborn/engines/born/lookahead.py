"""Tokenizes and numbers the documents of a batch, on a second core if there is one."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from streamborn.engines.born.stream import Numbered
from streamborn.features.featurizer import Chunk
from streamborn.features.vocabulary import Vocabulary
from streamborn.kernels.jit import Array
from streamborn.kernels.threads import has_spare_core, helper_thread

# Upkeep has the pieces in flight numbered again, so they are small, and smaller just after one.
_FEWEST_DOCUMENTS = 32
_MOST_DOCUMENTS = 1024
_MOST_TERMS = 1 << 16
_PIECES_AHEAD = 2  # each holds some megabytes


class Piece(NamedTuple):
    """Consecutive documents, ready for the kernel."""

    first: int  # among the batch's documents
    chunk: Chunk
    documents: Numbered
    n_words: int  # in the vocabulary, theirs included

    @property
    def stop(self) -> int:
        return self.first + len(self.documents.bounds) - 1


class Lookahead(ExitStack):
    """Gives a batch's pieces in order. While it is at work, the vocabulary belongs to it.

    Words get their numbers in the order of the documents, and one with a number but no count
    scores as an unknown one does. So no result depends on how far ahead the helper thread is.
    """

    def __init__(self, chunks: Iterable[Chunk], adds: Array, threads: int | None) -> None:
        super().__init__()
        self._chunks = iter(chunks)
        self._adds = adds
        self._threads = threads
        self._waiting: deque[Chunk] = deque()  # tokenized, but not yet numbered
        self._next = 0  # the first document that is not yet numbered
        self._most_documents = _MOST_DOCUMENTS
        self._ahead: deque[Future[Piece | None]] = deque()
        self._helper: Executor | None = None

    def take(self, vocabulary: Vocabulary) -> Piece | None:
        """Give the next piece, or None after the last."""
        piece = self._ahead.popleft().result() if self._ahead else self._prepare(vocabulary)
        if piece and piece.stop < len(self._adds) and self._most_documents == _MOST_DOCUMENTS:
            self._look_ahead(vocabulary)
        return piece

    def _look_ahead(self, vocabulary: Vocabulary) -> None:
        if not self._helper and has_spare_core(self._threads):
            self._helper = self.enter_context(helper_thread())
        try:
            while self._helper and len(self._ahead) < _PIECES_AHEAD:
                self._ahead.append(self._helper.submit(self._prepare, vocabulary))
        except RuntimeError:  # no thread can start, or the main one has ended
            self._helper = None
            self._threads = 1

    def rewind(self, piece: Piece, done: int) -> None:
        """Let go of the vocabulary. What follows a piece's first `done` is numbered again."""
        later = [each.chunk for future in self._ahead if (each := future.result())]
        self._ahead.clear()
        self._next = piece.first + done
        self._most_documents = _FEWEST_DOCUMENTS
        rest = [piece.chunk.part(done, piece.stop - piece.first)] if self._next < piece.stop else []
        self._waiting.extendleft(reversed(rest + later))

    def _prepare(self, vocabulary: Vocabulary) -> Piece | None:
        chunk = self._waiting.popleft() if self._waiting else next(self._chunks, None)
        if chunk is None:
            return None
        bounds = chunk.bags.bounds
        first = self._next
        fitting = int(np.searchsorted(bounds[:-1], bounds[0] + _MOST_TERMS))
        size = min(fitting, self._most_documents)
        if size < len(bounds) - 1:
            self._waiting.appendleft(chunk.part(size, len(bounds) - 1))
            chunk = chunk.part(0, size)
        self._most_documents = min(2 * self._most_documents, _MOST_DOCUMENTS)
        self._next += size
        words, values = vocabulary.number(chunk.bags, self._adds[first : first + size])
        documents = Numbered(words, values, chunk.bags.bounds, chunk.use_idf)
        return Piece(first, chunk, documents, len(vocabulary))
