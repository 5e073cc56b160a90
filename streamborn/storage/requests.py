"""Requests to forget ids: files that a command leaves for whoever holds a state folder's lock."""

import json
import secrets
from pathlib import Path
from typing import NamedTuple

from streamborn.storage.atomic import write_atomically

REQUESTS = "forget-*.request"


class Answer(NamedTuple):
    """What came of a request."""

    not_kept: list[str]
    notes: list[str]  # on what was and was not removed
    failure: str | None = None  # why deleted text may still be on the disk


class Request(NamedTuple):
    """A file that asks for ids to be forgotten."""

    path: Path
    ids: list[str]
    drop_checkpoints: bool

    @staticmethod
    def leave(folder: Path, ids: list[str], drop_checkpoints: bool) -> "Request":
        path = folder / f"forget-{secrets.token_hex(8)}.request"
        write_atomically(path, json.dumps([ids, drop_checkpoints]).encode())
        return Request(path, ids, drop_checkpoints)

    def give(self, answer: Answer) -> None:
        write_atomically(self.path.with_suffix(".answer"), json.dumps(answer).encode())
        self.path.unlink()

    def take_answer(self) -> Answer | None:
        if self.path.exists():
            return None
        answer = Answer(*json.loads(self.path.with_suffix(".answer").read_bytes()))
        self.path.with_suffix(".answer").unlink()
        return answer


def pending_requests(folder: Path) -> list[Request]:
    return [Request(path, *json.loads(path.read_bytes())) for path in folder.glob(REQUESTS)]
