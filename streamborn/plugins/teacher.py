"""What a teacher must do."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from pydantic import Field

from streamborn._errors import StreambornError
from streamborn.plugins.registry import Plugin


class Question(NamedTuple):
    """One document, and the classes to choose from."""

    id: str | int
    text: str
    classes: Mapping[str, str]
    """Each name with its description, which may be empty."""
    columns: Sequence[str] = ()
    """Its categories and numbers, as features such as `plan=pro`."""
    multi_label: bool = False


class Reply(NamedTuple):
    """What a teacher has said. The job checks that it names classes."""

    names: Sequence[str]
    tokens: int = 0


class TeacherFailed(StreambornError):
    """A call gave no reply. The message goes to the log, so it must hold no secret and no text."""

    def __init__(self, message: str, detail: str = "") -> None:
        """The `detail` may quote the document, and only `streamborn check` shows it."""
        super().__init__(message)
        self.detail = detail


class TeacherBusy(TeacherFailed):
    """The call is worth trying again, and no sooner than after so many `seconds`."""

    def __init__(self, message: str, detail: str = "", seconds: float = 0) -> None:
        super().__init__(message, detail)
        self.seconds = seconds


class QuestionRefused(TeacherFailed):
    """The teacher works, but not on this document."""


Ask = Callable[[Question], Reply]


class Teacher(Plugin):
    """A costly classifier. The job keeps to the limits here, so a plugin only makes the call."""

    _kind = "teacher"

    calls_at_once: int = Field(default=8, ge=1, le=256)
    calls_per_minute: int | None = Field(default=None, ge=0)
    calls_per_day: int = Field(default=10_000, ge=0)
    timeout_seconds: float = Field(default=20, gt=0, le=3600)
    max_characters: int = Field(default=4000, ge=1)
    sample: float = Field(default=0.02, ge=0, le=1)

    @abstractmethod
    def open(self) -> AbstractContextManager[Ask]:
        """Give a function that makes one call, and that several threads may use at once.

        It does not retry, gives up after `timeout_seconds`, and raises `TeacherFailed`.
        """
