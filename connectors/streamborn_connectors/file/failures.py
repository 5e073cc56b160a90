"""Why a file cannot be read, in words."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from streamborn.plugins import StreambornError


class Unfinished(StreambornError):
    """The file ends too soon. If it is still being written, that may pass."""


class NotAtRest(Unfinished):
    """The file's last record counts as whole if the file stays as it is for a moment longer."""


class Unreadable(Exception):
    """Its message goes on from the file's name, which `reading` puts in front."""

    def __init__(self, predicate: str, may_be_unfinished: bool = False) -> None:
        super().__init__(predicate)
        self.may_be_unfinished = may_be_unfinished


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in errors that come from reading it."""
    try:
        yield
    except Unreadable as error:
        raise (Unfinished if error.may_be_unfinished else StreambornError)(
            f"{name} {error}"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        kind = Unfinished if isinstance(error, EOFError) else StreambornError
        raise kind(f"{name} is a damaged or unfinished gzip file: {error}") from None
    except OSError as error:
        raise StreambornError(f"cannot read {name}: {error.strerror or error}") from None
