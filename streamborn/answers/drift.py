"""Notices when a job's errors become more frequent."""

import logging
import zlib
from collections import deque
from collections.abc import Hashable, Sequence
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from streamborn.answers.label_checks import LabelOrder

_LONGEST_HISTORY = 50_000
_RECENT_LABELS = 1000
_AS_DIGITS = bytes.maketrans(b"\0\1", b"01")
_log = logging.getLogger(__name__)


class DriftDetector:
    """River's ADWIN. Only a pickle could save one, so a checkpoint holds what it was fed.

    While the labels are sorted, errors rise with each class that begins, and that is no drift.
    """

    def __init__(self, errors: str, labels: Sequence[int]) -> None:
        """Start from what `state` gave."""
        self._labels = deque(labels, _RECENT_LABELS)
        self._start_from(bytearray(map(int, errors)))

    def state(self) -> tuple[str, list[int]]:
        return self._history.translate(_AS_DIGITS).decode(), list(self._labels)

    def observe(self, errors: Sequence[bool], labels: Sequence[Hashable]) -> int:
        """Take in which predictions were wrong, and count the rises in errors that they show."""
        # Checksums keep a checkpoint small.
        checksums = {k: zlib.crc32(str(k).encode(errors="replace")) for k in set(labels)}
        recent = list(map(checksums.__getitem__, labels))
        rises = 0
        start = 0
        while start < len(errors):
            detector = self._detector
            stop = start
            end = min(start + _LONGEST_HISTORY - len(self._history), len(errors))
            while stop < end and not detector.drift_detected:
                until_it_looks = (
                    detector.clock - (len(self._history) + stop - start) % detector.clock
                )
                some = errors[stop : min(stop + until_it_looks, end)]
                for is_wrong in some:
                    detector.update(is_wrong)
                stop += len(some)
            self._history.extend(errors[start:stop])
            self._labels.extend(recent[start:stop])
            if detector.drift_detected:
                rises += self._report_change()
            elif len(self._history) >= _LONGEST_HISTORY:
                self._start_from(self._history[_LONGEST_HISTORY // 2 :])
            start = stop
        return rises

    def _report_change(self) -> bool:
        errors = sum(self._history)
        recent = self._detector.total
        width = self._detector.width
        before = (errors - recent) / max(len(self._history) - width, 1)
        now = recent / width
        self._start_from(bytearray())
        order = LabelOrder()
        order.note(list(self._labels))
        if now <= before or order.is_sorted():
            return False
        message = "Drift: errors have risen from %.1f%% to %.1f%%, over the last %d labels."
        _log.warning(message, 100 * before, 100 * now, width)
        return True

    def _start_from(self, history: bytearray) -> None:
        self._history = history
        self._detector = _adwin_class()()
        for is_wrong in history:
            self._detector.update(is_wrong)


@cache
def _adwin_class() -> Any:
    """Load that one module. Importing `river.drift` takes a second, for the `scipy.stats` in it."""
    package: Any = find_spec("river.drift")
    spec: Any = PathFinder.find_spec("river.drift.adwin", package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.ADWIN
