"""Carries an edit of the classes through every label and guess that a ledger has stored."""

from functools import lru_cache
from typing import Any

from streamborn.documents.labels import edited_label, edited_prediction
from streamborn.plugins import ClassEdit
from streamborn.state.ledger_rows import pack_guess, pack_label, to_blob, to_label, unpack_guess
from streamborn.state.transaction import Transaction

_EDITED_COLUMNS = (
    ("documents", "label", "label"),
    ("documents", "inline_label", "label"),
    ("documents", "guess", "guess"),
    ("labels", "label", "label"),
    ("labels", "inline_label", "label"),
    ("labels", "guess", "guess"),
    ("early_labels", "label", "label"),
)


def edit_classes(transaction: Transaction, edit: ClassEdit) -> None:
    """A document whose every class is retired keeps its label, and counts as never learned."""

    def label(blob: bytes | None) -> Any:
        old = to_label(blob)
        return blob and to_blob(pack_label(edited_label(old, edit) or old))

    def guess(blob: bytes | None) -> Any:
        return pack_guess(edited_prediction(unpack_guess(blob, 0, None), edit)) or None

    def is_retired(blob: bytes | None) -> bool:
        return bool(blob and not edited_label(to_label(blob), edit))

    for function in (label, guess, is_retired):
        transaction.database.create_function(f"edit_{function.__name__}", 1, lru_cache(function))
    for table, column, kind in _EDITED_COLUMNS:
        new = f"edit_{kind}({column})"
        transaction.change(f"UPDATE {table} SET {column} = {new} WHERE {column} != {new}", [()])
    for table in ("documents", "labels"):
        transaction.change(
            f"UPDATE {table} SET learned_at = NULL WHERE edit_is_retired(label)", [()]
        )
