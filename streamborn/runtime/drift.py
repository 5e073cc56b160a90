"""Notices when a job's errors become more frequent."""

import logging
import zlib
from collections import deque
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from streamborn.runtime.order import LabelOrder

_LONGEST_HISTORY = 50_000
_RECENT_LABELS = 1000
_log = logging.getLogger(__name__)


class DriftWatch:
    """River's ADWIN. Only a pickle could save one, so a checkpoint holds what it was fed.

    While the labels are sorted, errors rise with each class that begins, and that is no drift.
    """

    def __init__(self, history: str = "", labels: Iterable[int] = ()) -> None:
        self.labels = deque(labels, _RECENT_LABELS)  # as checksums, which keep a checkpoint small
        self._start_from(bytearray(map(int, history)))

    def state(self) -> str:
        return "".join(map(str, self._history))

    def observe(self, is_wrong: bool, label: str = "") -> bool:
        """Return whether this shows that errors have risen."""
        self.labels.append(zlib.crc32(label.encode(errors="replace")))
        self._history.append(is_wrong)
        self._detector.update(is_wrong)
        if not self._detector.drift_detected:
            if len(self._history) >= _LONGEST_HISTORY:
                self._start_from(self._history[_LONGEST_HISTORY // 2 :])
            return False

        errors, recent, width = sum(self._history), self._detector.total, self._detector.width
        before, now = (errors - recent) / max(len(self._history) - width, 1), recent / width
        self._start_from(bytearray())
        (order := LabelOrder()).note(self.labels)
        if now <= before or order.is_sorted():
            return False
        message = "Drift: errors have risen from %.1f%% to %.1f%%, over the last %d labels."
        _log.warning(message, 100 * before, 100 * now, width)
        return True

    def _start_from(self, history: bytearray) -> None:
        self._history, self._detector = history, _adwin_class()()
        for is_wrong in history:
            self._detector.update(is_wrong)


@cache
def _adwin_class() -> Any:
    """Load that one module. Importing `river.drift` takes a second, for the `scipy.stats` in it."""
    package: Any = find_spec("river.drift")
    spec: Any = PathFinder.find_spec("river.drift.adwin", package.submodule_search_locations)
    spec.loader.exec_module(module := module_from_spec(spec))
    return module.ADWIN
