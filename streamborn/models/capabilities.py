"""What a job's options and fields need of its model. `Model.require_support` does the refusing."""

from collections.abc import Collection

from streamborn._errors import SettingsError
from streamborn.documents.fields import Fields
from streamborn.features.embedding import GivenVectors
from streamborn.plugins import Capability, Model

_NEEDED_FOR_OPTION = {"encoder": Capability.VECTORS, "multi_label": Capability.SEVERAL_LABELS}


def check_options(model_type: str, known: Collection[str], given: Collection[str]) -> None:
    """An option that only other types have deserves a better message than a misspelt one."""
    for option, capability in _NEEDED_FOR_OPTION.items():
        if option in given and option not in known:
            raise capability.refusal(model_type)


def check_fields(model: Model, fields: Fields) -> None:
    """Refuse fields that a model would have to pass over."""
    encoder = getattr(model, "encoder", None)
    takes_given_vectors = isinstance(encoder, GivenVectors)
    if fields.columns():
        model.require_support(Capability.COLUMNS)
    has_names = bool(getattr(model, "classes", None))
    if (fields.columns() and encoder) or (has_names and takes_given_vectors):
        model.require_support(Capability.WORDS_BESIDE_VECTORS)
    if fields.vector and encoder and not takes_given_vectors:
        raise SettingsError(
            "a model takes either an encoder or the vectors in a field. Leave out `vector`, or set "
            'the encoder to "given".'
        )
