"""Notices when a job's errors become more frequent."""

import logging
from typing import Any

_LONGEST_HISTORY = 50_000
_log = logging.getLogger(__name__)


class DriftWatch:
    """River's ADWIN. Only a pickle could save one, so a checkpoint holds what it was fed."""

    def __init__(self, history: str = "") -> None:
        self._start_from(bytearray(map(int, history)))

    def state(self) -> str:
        return "".join(map(str, self._history))

    def observe(self, is_wrong: bool) -> bool:
        """Return whether this shows that errors have risen."""
        self._history.append(is_wrong)
        self._detector.update(is_wrong)
        if not self._detector.drift_detected:
            if len(self._history) >= _LONGEST_HISTORY:
                self._start_from(self._history[_LONGEST_HISTORY // 2 :])
            return False

        errors, recent, width = sum(self._history), self._detector.total, self._detector.width
        before, now = (errors - recent) / max(len(self._history) - width, 1), recent / width
        self._start_from(bytearray())
        if now > before:
            message = "Drift: errors have risen from %.1f%% to %.1f%%, over the last %d labels."
            _log.warning(message, 100 * before, 100 * now, width)
        return bool(now > before)

    def _start_from(self, history: bytearray) -> None:
        from river.drift import ADWIN  # takes most of a second

        self._history = history
        self._detector: Any = ADWIN()
        for is_wrong in history:
            self._detector.update(is_wrong)
