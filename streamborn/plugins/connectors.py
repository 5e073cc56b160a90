"""What a source, a sink and a codec must do."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, SerializeAsAny

from streamborn._errors import SettingsError
from streamborn.plugins.records import Record
from streamborn.plugins.registry import Plugin, by_name, name_of, resolve

BLANK_LINE = "the line is blank"
"""As a message's `error`, it stands for a line that is counted, and is no record."""


class Message(Record, frozen=True, gc=False):
    """One record on its way in or out."""

    main_fields: ClassVar[int] = 5

    payload: bytes | Mapping[str, Any] | None
    """Bytes for the source's codec, or the record's fields. A sink always gets fields."""
    origin: str
    """Where the record came from, such as `tickets.jsonl:12`. It must not change on a replay."""
    key: str | None = None
    """On the way out, the document's id."""
    error: str | None = None
    """Why the source could not read this record. It is rejected, with `payload` as its content."""
    optional_fields: tuple[str, ...] = ()
    """On the way out, fields that later records may add. A table needs columns for them."""
    part: str = ""
    """The file or partition that it came from, if the source has several. Each keeps its order."""
    number: int | None = None
    """Its line or offset in that part."""
    metadata: Any = None
    """Whatever else the source knows, such as headers. Each line that answers it has the same."""


class Codec(Plugin):
    """Turns one record into bytes, and back."""

    _kind = "codec"

    framing: ClassVar[Literal["lines", "length"]] = "lines"
    """How a file or a pipe separates its records: by line breaks or, if their bytes may hold
    those, by the length of each in front of it, in four bytes with the highest first."""

    @abstractmethod
    def decode(self, data: bytes) -> Mapping[str, Any]:
        """Parse one record, or raise `ValueError` to reject it, or `TryAgain` to be asked later."""

    def decode_all(self, payloads: Sequence[Any]) -> Sequence[Mapping[str, Any]] | None:
        """Do as `decode` would for a whole batch, if that is faster. Otherwise give None.

        Also give None if any payload is not bytes, or would be rejected.
        """
        return None

    @abstractmethod
    def encode(self, record: Mapping[str, Any]) -> bytes:
        """Serialise one record, with no line break at its end."""

    def with_id_field(self, name: str) -> Self:
        """Give a codec that knows which field is the id, if its format fills in missing ones."""
        return self


class Trouble(NamedTuple):
    """What a connection is waiting for. If it `is_stuck`, only a restart will help."""

    reason: str
    is_stuck: bool = False


class _Connection:
    """Anything that is open."""

    def silence(self) -> float | None:
        """Give the seconds since its server last answered, if it has one. Any thread may ask."""
        return None

    def trouble(self) -> Trouble | None:
        """Say what holds it up, for the health routes. Any thread may ask."""
        return None

    def close(self) -> None:
        """Release what is held. A crash skips this call."""


class Reader(_Connection, ABC):
    """An open source."""

    @abstractmethod
    def read(self, limit: int, timeout: float) -> Sequence[Message] | None:
        """Return up to `limit` messages, `[]` after `timeout` idle seconds, or None at the end."""

    @abstractmethod
    def position(self) -> Any:
        """Return JSON from which `Source.open` goes on after the last message that was read.

        It is stored in plain text, so it must hold no secret. None means "cannot resume".
        """

    def half_written(self) -> Sequence[Message]:
        """Hand over, once, what an earlier run read of records that the last `read` gave whole.

        That may also be a record with the label that it had before it was moved. What was learned
        from it is taken back, before the batch is learned.
        """
        return ()

    def commit(self, position: Any) -> None:
        """Hear that a checkpoint holds `position`. A crash can skip this call."""

    def stop_reading_ahead(self) -> bool:
        """Hear that the job is stopping, and tell whether that would lose what was read ahead.

        If so, `read` must hand that over and then end.
        """
        return False

    def wake(self) -> None:
        """Make a `read` that is waiting, or else the next, return at once. Any thread may call."""

    def progress(self) -> float | None:
        """Estimate the fraction that has been read, if the source has an end."""
        return None

    def lag(self) -> int | None:
        """Count the records that wait unread, if that is known. It must not block."""
        return None


class Writer(_Connection, ABC):
    """An open sink."""

    @abstractmethod
    def write(self, messages: Sequence[Message]) -> None:
        """Send messages in order. They need not be durable until `flush`."""

    @abstractmethod
    def flush(self) -> Any:
        """Make every message so far durable, or raise. Return JSON for `Sink.open`, or None."""

    def ready(self, timeout: float, to_flush: bool) -> bool:
        """Wait up to `timeout` seconds for room to write or, `to_flush`, until all is delivered.

        A job reads nothing while this is False, and stays healthy. A sink that blocks in `write`
        or `flush` also holds the job back, but the job then counts as stuck.
        """
        return True


class Member(_Connection, ABC):
    """One replica's place in a group that shares out the parts of a source, such as partitions."""

    @abstractmethod
    def parts(self) -> frozenset[str]:
        """Name the parts that are this member's, as far as it knows. It must not block."""

    @abstractmethod
    def open(self, parts: Collection[str], position: Any) -> Reader:
        """Read only these parts. A message names its `part`, or has the origin `PART:NUMBER`."""

    @abstractmethod
    def position_of(self, part: str, position: Any) -> Any:
        """Cut a reader's position down to one part. `Source.joined` puts such ones together."""

    def commit(self, position: Any) -> None:
        """Hear that the shards hold `position`."""


class Recognizer(ABC):
    """Knows which of a source's records a model has read. It is asked in the order of reading."""

    @abstractmethod
    def has_read(self, message: Message) -> bool: ...

    def half_written(self) -> Sequence[Message]:
        """Hand over, once, what the model read of records that it was just asked about whole."""
        return ()


class Span(NamedTuple):
    """What lies between two positions. A `start` of None is the beginning."""

    start: Any
    end: Any


class Splits(NamedTuple):
    """A backlog, cut into pieces that other processes can read."""

    span: Span
    pieces: Sequence[Any]
    """JSON for `Source.open_piece`, in the order in which one reader would meet them."""


class _Connector(Plugin):
    """What sources and sinks share."""

    codec: Annotated[SerializeAsAny[Codec], by_name(Codec)] = Field(
        default_factory=lambda: resolve(Codec, "json")
    )

    def local_files(self) -> Sequence[Path]:
        """List the files that this reads or writes, so that no job feeds on its own output."""
        return ()


class Source(_Connector):
    """Where records come from. Payloads that are bytes go through `codec`."""

    _kind = "source"

    @abstractmethod
    def open(self, position: Any) -> Reader:
        """Start after `position`, which came from `Reader.position`, or at the start if None.

        The options may have changed since, so a position should say what it refers to.
        """

    def expecting(self, fields: Sequence[str]) -> Self:
        """Give a source that knows which fields are wanted, to find a table's header by them."""
        return self

    def recognizer(self, spans: Sequence[Span]) -> Recognizer | None:
        """Give what tells whether a message lies in one of these spans, if that can be told.

        A job that starts from a model then predicts what that has learned, and learns it no more.
        """
        return None

    def open_backlog(self, position: Any) -> Reader:
        """As `open`, for `retrain`: the reader should end where the source ends now.

        One that goes on is left once its `lag` is 0 or, with no `lag`, after five idle seconds.
        """
        return self.open(position)

    def split(self, position: Any, workers: int) -> Splits | None:
        """Cut what `open_backlog` would read into pieces for so many workers, if it can."""
        return None

    def open_piece(self, piece: Any) -> Reader:
        """Read one piece, perhaps on another machine, and perhaps more than once."""
        raise NotImplementedError

    def join_group(self) -> Member:
        """Join the other replicas of a job."""
        raise SettingsError(f"a source of type {name_of(self)!r} cannot be shared among replicas")

    @classmethod
    def joined(cls, positions: Sequence[Any]) -> Any:
        """Give a position that is past all of these, of which the last is the newest."""
        return positions[-1]

    @classmethod
    def overlap(cls, ours: Span, theirs: Span) -> str | None:
        """Name something that both spans hold, so that `merge` does not count it twice."""
        return "the same records" if ours.start == theirs.start or ours.end == theirs.end else None


class Connectors(NamedTuple):
    """A job's sources and sinks, each by the name of its table."""

    sources: Mapping[str, Source]
    sinks: Mapping[str, "Sink"]
    has_replicas: bool = False
    takes_requests: bool = False


class Sink(_Connector):
    """Where predictions or rejects go. A sink that needs bytes gets them from `codec`."""

    _kind = "sink"

    @abstractmethod
    def open(self, position: Any) -> Writer:
        """Get ready to write after `position`, which came from `Writer.flush`, or is None.

        Whatever was written after that flush will be written again. A sink that removes it here
        delivers exactly once; any other delivers at least once.
        """

    def check(self) -> bool:
        """Raise if it cannot be written to, and change nothing. False means that it cannot tell."""
        return False

    def check_in(self, job: Connectors) -> None:
        """Raise a `SettingsError` if it cannot keep its promises in this job."""

    def open_in(self, job: Connectors, position: Any) -> Mapping[str, Writer]:
        """Open it as a job's `[sink]`, and with it any other sinks that share its transactions."""
        return {"sink": self.open(position)}

    def feeds(self, source: Source) -> bool:
        """Tell whether that source would read what this writes, other than through local files."""
        return False
