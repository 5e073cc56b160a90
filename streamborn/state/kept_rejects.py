"""The rejects of a source that cannot be read again, for a job that has no sink for them."""

import json
import os
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from streamborn.state.atomic import write_atomically
from streamborn.state.permissions import OWNER_ONLY

KEPT_REJECTS = "kept-rejects.jsonl"
_BETWEEN_VALUES = re.compile(r"""["',:;|\t{}]""")


class KeptRejects:
    """A file of JSON Lines, oldest first. Each is a reject's line with the `time` when it came."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / KEPT_REJECTS

    def add(self, lines: Sequence[Mapping[str, Any]]) -> None:
        now = time.time()
        with open(self.path, "a", opener=partial(os.open, mode=OWNER_ONLY)) as file:
            file.writelines(json.dumps({**line, "time": now}) + "\n" for line in lines)

    def expire(self, before: float) -> None:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            oldest = _parsed(file.readline())
        if oldest["time"] < before:
            self._drop(lambda line: line["time"] < before)

    def forget(self, ids: Collection[str]) -> set[str]:
        """Drop those with one of these ids in any field, and return the ids that were found."""
        found: set[str] = set()

        def has_id(line: Mapping[str, Any]) -> bool:
            raw = line["raw"] or ""
            values = {line["origin"], *(each.strip() for each in _BETWEEN_VALUES.split(raw))}
            own = {
                id_ for id_ in ids if id_ in values or f'"{id_}"' in raw or json.dumps(id_) in raw
            }
            found.update(own)
            return bool(own)

        if self.path.exists():
            self._drop(has_id)
        return found

    def _drop(self, is_doomed: Callable[[Mapping[str, Any]], bool]) -> None:
        lines = self.path.read_bytes().splitlines(keepends=True)
        kept = [line for line in lines if not is_doomed(_parsed(line))]
        if len(kept) < len(lines):
            write_atomically(self.path, *kept, mode=OWNER_ONLY)


def _parsed(line: bytes) -> Mapping[str, Any]:
    try:
        return dict(json.loads(line))
    except ValueError:  # a kill has cut it short
        return {"origin": None, "raw": line.decode(errors="replace").replace("\\", ""), "time": 0}
