"""What the pipeline hands its admitted documents to."""

from collections.abc import Callable, Sequence

from streamborn.documents.document import Document, Kind, Outcome, Result


class Stage:
    """Gives each document an outcome, and writes nothing. By itself it accepts them all.

    A stage that adds to another holds that one and calls it, as the `Joiner` does the `Classifier`.
    """

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        """Return the outcomes in order. They must not depend on where batches begin and end."""
        return [Result(each) for each in documents]

    def start(self, documents: Sequence[Document]) -> Callable[[], list[Outcome]] | None:
        """Begin on a source's documents in the background, if there is slow work to wait for.

        The function that it gives does the rest. Given None, the pipeline calls `process`.
        """
        return None

    def batch_limit(self) -> int | None:
        """Say how many records it can take without holding the job up for long."""
        return None

    def undo_half_written(self, halves: Sequence[Document], kind: Kind) -> None:
        """Undo what an earlier run learned from records that were only half written then."""

    def warn(self) -> None:
        """Log what it has noticed since the last time."""
