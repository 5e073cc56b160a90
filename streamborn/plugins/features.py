"""What a tokenizer and an encoder must do."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from streamborn.plugins.registry import Plugin

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Tokenizer(Plugin):
    """Turns a text into weighted features. It has no state: a text always gives the same ones."""

    _kind = "tokenizer"

    @abstractmethod
    def tokenize(self, text: str) -> Mapping[str, float]:
        """Return each feature of `text` with its non-negative weight."""


class LoadedEncoder(NamedTuple):
    """An encoder that is ready for use."""

    encode: "Callable[[Sequence[str]], NDArray[Any]]"
    """Gives a row of finite numbers for each text. No row may depend on the other texts."""
    fingerprint: str
    """A hash of all that decides the vectors. A model refuses any other than it learned with."""
    batch_size: int = 64
    """How many records a job should read at a time, so that a batch takes about a second."""
    settled: Mapping[str, Any] = MappingProxyType({})
    """The values that it found for options which were left open. A model saves them."""


class Encoder(Plugin):
    """Turns a text into a vector of its meaning. Only the vector's direction counts."""

    _kind = "encoder"

    @abstractmethod
    def load(self) -> LoadedEncoder:
        """Do what is slow, such as a download. If that fails, raise a `StreambornError`."""
