"""The options of the commands that answer, which a job has in `[answers]`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from streamborn._errors import SettingsError

if TYPE_CHECKING:
    from streamborn.documents.answers import Answers

Top = Annotated[int, Option(metavar="K", min=0, help="Also suggest the K likeliest classes.")]
MinProbability = Annotated[
    float, Option(metavar="P", help="Give no answer whose probability is below P.")
]
Unknown = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Give no answer for texts of no known class. This share of the others gets none too.",
    ),
]
TargetPrecision = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]P", help="Answer only so that a share P is right, in all or for a class."
    ),
]
TargetRecall = Annotated[
    list[str] | None, Option(metavar="NAME=R", help="Catch this share of a class; repeatable.")
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="FIELD", help="Copy a field to the output, or with * all; repeatable."),
]
ModelVersion = Annotated[bool, Option("--model-version", help="Add the version of the model.")]
Examples = Annotated[
    bool, Option("--examples", help="Let explanations quote other documents, and not their ids.")
]
EXPLAINED_WORDS = 5


def answers_from(precision: list[str] | None, recall: list[str] | None, **table: Any) -> "Answers":
    from unicodedata import normalize

    from streamborn.documents.answers import Answers
    from streamborn.plugins.options import as_settings_error

    classes: dict[str, dict[str, float]] = {}
    for kind, targets in (("precision", precision), ("recall", recall)):
        for target in targets or ():
            name, _, spelled = normalize("NFC", target).rpartition("=")
            try:
                share = float(spelled)
            except ValueError:
                share = 0
            if not 0 < share < 1:
                raise SettingsError(f"--target-{kind} must lie between 0 and 1, as 0.97 does")
            if kind == "recall" and not name:
                raise SettingsError("--target-recall needs a class, as in spam=0.98")
            (classes.setdefault(name.strip(), {}) if name else table)[f"target_{kind}"] = share
    with as_settings_error():
        return Answers.model_validate(table | {"classes": classes})
