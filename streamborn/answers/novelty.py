"""Warns when more documents are unknown than chance explains, which needs no label."""

import logging
import math
from collections.abc import Sequence

_STRETCH = 200  # documents
_SIGMAS = 4
_UNKNOWN = ("unknown", "no_known_words")

_log = logging.getLogger(__name__)


class NoveltyWatch:
    """It compares each stretch of documents with the share that is usual in this run."""

    def __init__(self, share: float) -> None:
        """That `share` of the known texts is called unknown."""
        self._share = share
        self._usual = share
        self._documents = self._unknown = 0

    def observe(self, reasons: Sequence[str | None]) -> None:
        for reason in reasons:
            self._documents += 1
            self._unknown += reason in _UNKNOWN
            if self._documents == _STRETCH:
                self._judge(self._unknown / _STRETCH)
                self._documents = self._unknown = 0

    def _judge(self, found: float) -> None:
        usual = self._usual
        if found > 2 * usual + _SIGMAS * math.sqrt(usual * (1 - usual) / _STRETCH):
            _log.warning(
                "%.0f%% of the last %d documents are unknown, where about %.0f%% is usual. "
                "`streamborn topics` shows what they are about.",
                100 * found,
                _STRETCH,
                100 * usual,
            )
            self._usual = found
        else:  # so that a share which has fallen again can draw another warning
            self._usual = max(self._share, min(usual, (usual + found) / 2))
