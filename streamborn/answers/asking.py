"""When a teacher is asked, and what counts as its answer. Jobs and Python share these rules."""

from collections.abc import Collection, Sequence
from unicodedata import normalize

from streamborn._errors import SettingsError
from streamborn.documents.answers import Answers, hash_fraction
from streamborn.documents.labels import label_of
from streamborn.plugins import Label, Model
from streamborn.plugins.registry import name_of

_FEWEST_LABELS = 100
_LABELS_A_CLASS = 4


def is_young(documents: int, classes: int) -> bool:
    """A model that has learned little more than its classes' names is too sure of itself."""
    return documents < max(_FEWEST_LABELS, _LABELS_A_CLASS * classes)


def is_sampled(key: object, share: float) -> bool:
    """The random share is the same in every run, and apart from the audit's."""
    return hash_fraction(f"teacher {key}") < share


def check_threshold(plugin: Model, answers: Answers) -> None:
    if answers.own_threshold and name_of(plugin) in ("born", "BornModel"):
        raise SettingsError(
            "the probabilities of born are low for every text, so a teacher would be asked about "
            "all. Use hybrid or semantic, or set a min_probability or a target_precision."
        )


def label_named(names: Sequence[str], classes: Collection[str], multi_label: bool) -> Label | None:
    """Give None unless each name is a class. Letter case matters only where two differ by it."""
    chosen = []
    for given in names:
        name = normalize("NFC", given.strip())
        alike = [each for each in classes if each.casefold() == name.casefold()]
        if name not in alike and len(alike) != 1:
            return None
        chosen.append(name if name in alike else alike[0])
    label = label_of(chosen)
    return None if isinstance(label, tuple) and not multi_label else label
