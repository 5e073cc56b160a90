"""The option `classes`: names, and descriptions, from which a model can answer with no example."""

from collections.abc import Mapping
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field

from streamborn._errors import RecordError, SettingsError
from streamborn.documents.inputs import ClassName
from streamborn.estimators.core import Core


def _as_table(classes: Any) -> Any:
    if isinstance(classes, list | tuple) and all(isinstance(each, str) for each in classes):
        return dict.fromkeys(classes, "")
    if not isinstance(classes, Mapping | None):
        raise ValueError("must be a list of names, or a table of names and descriptions")
    return classes


def _as_labels(classes: dict[str, str] | None) -> dict[str, str] | None:
    """Spell the names as the parser spells labels."""
    table = {normalize("NFC", name.strip()): text.strip() for name, text in (classes or {}).items()}
    if "" in table:
        raise ValueError("a name is empty")
    return table or None


ClassNames = Annotated[
    dict[str, str] | None,
    BeforeValidator(_as_table),
    AfterValidator(_as_labels),
    Field(exclude_if=lambda classes: classes is None),
]


def as_document(named: tuple[str, str]) -> ClassName:
    name, description = named
    return ClassName(": ".join(filter(None, [name.replace("_", " "), description])))


def teach_names(core: Core[Any], taught: Mapping[str, str] | None = None) -> None:
    """Learn each class's name and description as one document, but for those already `taught`.

    That also brings back a class that was retired.
    """
    named = core.options.classes or {}
    new = {name: text for name, text in named.items() if (taught or {}).get(name) != text}
    if new and core.featurizer.embedder and core.featurizer.embedder.is_given:
        raise SettingsError(
            "model.classes: a name has no vector of its own, so it needs an encoder"
        )
    core.former = {old: now for old, now in core.former.items() if now or old not in new}
    try:
        if new:
            core.run_many(list(map(as_document, new.items())), list(new), 1.0, predict=False)
    except RecordError as error:
        raise SettingsError(f"model.classes: {error}") from None
    if wordless := [name for name in new if core.current(name) not in core.classes.numbers]:
        raise SettingsError(f"model.classes: {wordless[0]!r} has no word; give it a description")
