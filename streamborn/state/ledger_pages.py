"""Reads a ledger a little at a time, so that a job can go on between two pages.

No query here costs more in a large ledger than in a small one.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from streamborn.documents.document import Mark
from streamborn.plugins import Label
from streamborn.state.ledger import IS_NOT_KEPT, Ledger
from streamborn.state.ledger_rows import COLUMNS, Entry, entries_of, to_label, to_text

SCANNED = 4000  # rows, for one page
_PAGE = 250  # entries


class Page(NamedTuple):
    """Some answered documents, and the place from which the others follow.

    A place above 0 is a kept label's sequence. Below that, it is a document's number, negated.
    """

    entries: list[Entry]
    rest: int | None


class Waiting(NamedTuple):
    """A document with no label, and how it was answered."""

    number: int
    id: str
    probability: float
    reason: str | None


def answered(ledger: Ledger, place: int | None = None) -> Iterator[Page]:
    """Yield those with a kept answer, the latest first, and then those that a source labelled."""
    if place is None:
        place = ledger.kept_labels.last_sequence or -ledger.last_number
    while place > 0:
        first = max(place - SCANNED, 0) + 1
        entries = ledger.kept_labels.current_between(first, place, _PAGE)
        if len(entries) == _PAGE:
            first = entries[-1].sequence
        place = first - 1 or -ledger.last_number
        yield Page([each for each in entries if each.answer() is not None], place)
    query = f"""SELECT {COLUMNS} FROM documents WHERE number BETWEEN ? AND ? AND length(label)
        AND {IS_NOT_KEPT} ORDER BY number DESC LIMIT {_PAGE}"""
    last = -place
    while last >= ledger.first_number():
        first = max(last - SCANNED, 0) + 1
        entries = entries_of(ledger.select(query, first, last))
        if len(entries) == _PAGE:
            first = entries[-1].number
        last = first - 1
        yield Page(entries, -last)
    yield Page([], None)


def place_of(entry: Entry) -> int:
    """Give the place from which `answered` would begin with this entry."""
    return entry.sequence or -entry.number


def label_counts(ledger: Ledger) -> Iterator[Counter[Label | None]]:
    """Leave out the labels of retired classes. None counts the answers "none of these"."""
    kept = f"""SELECT label, count(*) FROM labels WHERE sequence BETWEEN ? AND ? AND +number > 0
        AND superseded_by IS NULL
        AND (learned_at IS NOT NULL OR marks & {Mark.NONE_OF_THESE.value}) GROUP BY label"""
    others = f"""SELECT label, count(*) FROM documents WHERE number BETWEEN ? AND ?
        AND length(label) AND learned_at IS NOT NULL AND {IS_NOT_KEPT} GROUP BY label"""
    tables = [
        (kept, 1, ledger.kept_labels.last_sequence),
        (others, ledger.first_number(), ledger.last_number),
    ]
    for query, first, last in tables:
        for start in range(first, last + 1, SCANNED):
            rows = ledger.select(query, start, start + SCANNED - 1)
            yield Counter({to_label(label): count for label, count in rows})


def documents(ledger: Ledger) -> Iterator[list[Entry]]:
    """Yield all that it holds, in the order of their arrival."""
    query = """SELECT id FROM documents WHERE number BETWEEN ?1 AND ?2
        UNION SELECT id FROM labels WHERE number BETWEEN ?1 AND ?2"""
    following = """SELECT min(number) FROM (
        SELECT min(number) AS number FROM labels WHERE number > ?1
        UNION ALL SELECT min(number) FROM documents WHERE number > ?1
    )"""
    last = 0
    while True:
        [(first,)] = ledger.select(following, last)
        if first is None:
            return
        last = first + _PAGE - 1
        ids = {to_text(id_) for (id_,) in ledger.select(query, first, last)}
        copies = chain.from_iterable(ledger.entries(ids).values())
        yield sorted((e for e in copies if first <= e.number <= last), key=attrgetter("number"))


def waiting(ledger: Ledger, first: int, last: int) -> list[Waiting]:
    query = """SELECT number, id, probability, reason FROM documents
        WHERE number BETWEEN ? AND ? AND label IS NULL"""
    rows = ledger.select(query, first, last)
    return [Waiting(number, to_text(id_), *answer) for number, id_, *answer in rows]


def unlabelled(ledger: Ledger, numbers: Sequence[int]) -> list[Entry]:
    """Give those of the numbered documents that a label with their id would go to."""
    listed = ",".join(map(str, numbers))
    query = f"SELECT number, id FROM documents WHERE number IN ({listed}) AND label IS NULL"
    ids = {number: to_text(id_) for number, id_ in ledger.select(query)}
    copies = ledger.entries(set(ids.values()))
    newest = {each[-1].number: each[-1] for each in copies.values()}
    return [newest[number] for number in numbers if number in ids and number in newest]
