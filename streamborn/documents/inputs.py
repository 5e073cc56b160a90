"""A document as a model gets it: a text, which may bring more."""

from collections.abc import Sequence

from streamborn.documents.document import Document


class Enriched(str):
    """A text with a vector or columns. A model with no use for those takes it as a plain text."""

    vector: bytes | None  # float32, of unit length
    columns: tuple[str, ...]
    name: str  # its document's id


class ClassName(str):
    """A class's name and description, as a document that a memory must never drop."""


def model_input(document: Document) -> str:
    if not (document.vector or document.columns):
        return document.text
    return named_input(document)


def named_input(document: Document) -> str:
    text = Enriched(document.text)
    text.vector, text.columns, text.name = document.vector, document.columns, str(document.id)
    return text


def model_inputs(documents: Sequence[Document]) -> list[str]:
    return [model_input(d) if d.vector or d.columns else d.text for d in documents]
