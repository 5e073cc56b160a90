"""What the built-in model plugins can do beyond the public interface."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Protocol, runtime_checkable

from streamborn.estimators.core import Core
from streamborn.plugins import Model, State


@runtime_checkable
class BuiltIn(Protocol):
    """A built-in model plugin, whose kernels run without the interpreter's lock."""

    def warm_up(self) -> None:
        """Compile or load every kernel that a job can come to need."""

    def wants_thread(self, estimator: Any) -> bool:
        """Tell whether it would gain from a thread of its own, and may have one."""

    def tokenized(self, estimator: Any, texts: Sequence[str]) -> Sequence[str]:
        """Give the same texts, with the work done that does not depend on what was learned."""

    def take_over(self, previous: Model, estimator: Any) -> Any:
        """Go on from an estimator that had other adjustable options."""

    def dump_later(self, estimator: Any) -> Callable[[], State]:
        """Copy what `dump` needs, so that another thread can do the rest."""

    def drop_unused_words(self, estimator: Any) -> None:
        """Drop the words that are left only from labels which were taken back."""

    def core(self, estimator: Any) -> Core[Any]:
        """Give what stands behind the estimator."""


@cache
def is_built_in(kind: type) -> bool:
    return issubclass(kind, BuiltIn)
