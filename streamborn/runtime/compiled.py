"""What a job does for a model with compiled kernels: warm them up, and give them a thread."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Protocol, runtime_checkable

from streamborn._threads import helper_thread
from streamborn.runtime.steps import Outcome, Step, isolated
from streamborn.storage.learner import Learner

SubmitStep = Callable[[Sequence[str], Sequence[str | None]], Future[Sequence[Outcome]]]
"""Starts a step on a helper thread. Steps are taken in the order in which they are started."""

# After each kernel the helper waits for the interpreter's lock, by default for longer than it ran.
_SWITCH_SECONDS = 0.0005


@runtime_checkable
class Compiled(Protocol):
    """A built-in model plugin, whose kernels run without the interpreter's lock."""

    def warm_up(self) -> None:
        """Compile or load every kernel that a job can come to need."""

    def wants_thread(self, estimator: Any) -> bool:
        """Tell whether it would gain from a thread of its own, and may have one."""

    def tokenized(self, estimator: Any, texts: Sequence[str]) -> Sequence[str]:
        """Give the same texts, with the work done that does not depend on what was learned."""


def warm_up(learner: Learner) -> None:
    if isinstance(learner.model, Compiled):
        learner.model.warm_up()


def on_helper_thread(learner: Learner, step: Step, opened: ExitStack) -> SubmitStep | None:
    """Let the model work on one batch while the job writes the last and prepares the next.

    Tokenizing falls to this thread while the helper is busy, which evens out their work.
    """
    model = learner.model
    if not (isinstance(model, Compiled) and model.wants_thread(learner.estimator)):
        return None
    opened.callback(sys.setswitchinterval, sys.getswitchinterval())
    sys.setswitchinterval(_SWITCH_SECONDS)
    helper = opened.enter_context(helper_thread())
    last: Future[Sequence[Outcome]] | None = None

    def submit(texts: Sequence[str], labels: Sequence[str | None]) -> Future[Sequence[Outcome]]:
        nonlocal last
        if last and not last.done():
            texts = model.tokenized(learner.estimator, texts)
        return (last := helper.submit(isolated, step, texts, labels))

    return submit
