"""Requests to forget or to edit classes: files left for whoever holds a state folder's lock."""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.storage.atomic import write_atomically
from streamborn.storage.permissions import OWNER_ONLY

REQUESTS = "forget-*.request"


class Answer(NamedTuple):
    """What came of a request."""

    not_kept: list[str]
    notes: list[str]  # on what was and was not removed
    failure: str | None = None  # why an edit was refused, or deleted text may still be on the disk


class Request(NamedTuple):
    """A file that asks for ids to be forgotten, or for an edit."""

    path: Path
    ids: list[str]
    drop_checkpoints: bool  # also the versions that cannot hold the documents
    edit: Sequence[Any] | None = None  # the values of a `ClassEdit`

    @staticmethod
    def leave(folder: Path, *content: Any) -> "Request":
        path = folder / f"forget-{secrets.token_hex(8)}.request"
        write_atomically(path, json.dumps(content).encode(), mode=OWNER_ONLY)
        return Request(path, *content)

    def give(self, answer: Answer) -> None:
        content = json.dumps(answer).encode()
        write_atomically(self.path.with_suffix(".answer"), content, mode=OWNER_ONLY)
        self.path.unlink()

    def take_answer(self) -> Answer | None:
        if self.path.exists():
            return None
        answer = Answer(*json.loads(self.path.with_suffix(".answer").read_bytes()))
        self.path.with_suffix(".answer").unlink()
        return answer


def pending_requests(folder: Path) -> list[Request]:
    return [Request(path, *json.loads(path.read_bytes())) for path in folder.glob(REQUESTS)]
