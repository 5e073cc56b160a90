"""Takes back all the labels that someone has given, or all since a time."""

from msgspec.structs import replace

from streamborn.documents.document import Document, Kind
from streamborn.labels.joiner import Joiner
from streamborn.state.kept_labels import Row

_PAGE = 2000  # ids


def take_back(joiner: Joiner, by: str | None, since: float | None) -> int:
    """Give each document the last label that someone else gave it. Count those that change."""
    labels = joiner.ledger.kept_labels
    ids = labels.withdraw(by, since)
    count = 0
    for start in range(0, len(ids), _PAGE):
        histories = labels.histories(ids[start : start + _PAGE]).values()
        changed = [rows for rows in histories if rows[-1].is_withdrawn]
        last_sequence = labels.last_sequence
        joiner.process([Document(rows[-1].entry.id, "") for rows in changed], Kind.UNDO)
        labels.withdraw_after(last_sequence)  # these undos are nobody's word
        earlier = list(filter(None, map(_last_that_stands, changed)))
        joiner.process([each for each in earlier if each.label], Kind.POSTED_LABEL)
        texts = [each for each in earlier if not each.label and each.has_content()]
        joiner.process(texts, Kind.QUESTION)  # a label may have come with an edited text
        count += len(changed)
    return count


def _last_that_stands(rows: list[Row]) -> Document | None:
    for row in reversed(rows):
        if not row.is_withdrawn:
            return replace(row.entry.document(), given=row.entry.given)
    return None
