"""Gathers what the ledger knows of some records, from which the join chooses its actions."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamborn.documents.document import Document, Kind, content_ids
from streamborn.labels.join import UNKNOWN, Known
from streamborn.plugins import Learner, Recognizer
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry


def look_up(ledger: Ledger, ids: list[str], kind: Kind) -> dict[str, Known]:
    """Leave out the ids that the ledger knows nothing of."""
    if kind is Kind.LATE_LABEL:
        found = {id_: Known(copies) for id_, copies in ledger.entries_to_label(ids).items()}
    else:
        found = {id_: Known(copies) for id_, copies in ledger.entries(ids).items()}
        for id_, label in ledger.early_labels(ids).items():
            found[id_] = Known(found.get(id_, UNKNOWN).copies, label)
    for each in ledger.kept_labels.waiting(ids):
        found[each.id] = Known(found.get(each.id, UNKNOWN).copies, each.label, waiting=each)
    for id_ in ledger.forgotten(ids):
        found[id_] = Known(is_forgotten=True)
    return found


def note_forgotten_contents(
    ledger: Ledger, learner: Learner, records: Sequence[Document], known: dict[str, Known]
) -> None:
    aliases = learner.class_rules().aliases
    keys = [(key, str(each.id)) for each in records for key in content_ids(each, aliases)]
    forgotten = ledger.forgotten({key for key, _ in keys})
    known |= {id_: Known(is_forgotten=True) for key, id_ in keys if key in forgotten}


def note_outdated(
    records: Sequence[Document], known: dict[str, Known], read_before: Recognizer
) -> None:
    """The kept labels have taken in these records once, and whatever came after them."""
    for record in records:
        own = known.get(str(record.id), UNKNOWN)
        is_kept = any(each.is_kept for each in own.copies)
        if is_kept and read_before.has_read(record.message):
            known[str(record.id)] = replace(own, is_outdated=True)


def copies_of(ledger: Ledger, record: Document) -> Sequence[Entry]:
    id_ = str(record.id)
    return ledger.entries([id_]).get(id_, ())
