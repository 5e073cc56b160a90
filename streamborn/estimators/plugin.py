"""What the plugins of the built-in models share. Each option is declared here or in one of them."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny

from streamborn._errors import SettingsError
from streamborn.documents.fields import Fields
from streamborn.models.capabilities import check_fields
from streamborn.models.learned import Learned
from streamborn.models.learner import ClassOptions, EngineLearner
from streamborn.plugins import Capability, Description, Encoder, Model, State, Tokenizer, by_name
from streamborn.plugins.options import optional
from streamborn.plugins.registry import installed


def _as_encoder(setting: Any) -> Any:
    """What names no plugin is a model for the default one."""
    if isinstance(setting, str) and setting not in installed("encoder"):
        is_model = "/" in setting or Path(setting).is_dir()
        return {"type": "onnx", "model": setting} if is_model else setting
    return {"type": "onnx", **setting} if isinstance(setting, Mapping) else setting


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


def plugin_named(name: Any) -> Any:
    """Make the default of an option that names a plugin."""
    return Field(default=name, validate_default=True)


ClassNames = Annotated[
    dict[str, str] | None, BeforeValidator(_as_table), AfterValidator(_as_labels)
]
EncoderSetting = Annotated[SerializeAsAny[Encoder], by_name(Encoder), BeforeValidator(_as_encoder)]
# TOML has no null, so 0 also means no cap.
MaxFeatures = Annotated[
    Annotated[int, Field(ge=1, le=2**31)] | None,
    BeforeValidator(lambda cap: None if cap in (0, "0") else cap),
]


class BuiltInModel(Model):
    """Its estimator is a River class, which holds an `EngineLearner`."""

    adjustable = frozenset({"classes", "closed_classes", "max_classes", "max_features"})

    classes: ClassNames = optional(None)
    closed_classes: bool = optional(False)
    idf: bool | None = None
    tokenizer: Annotated[SerializeAsAny[Tokenizer], by_name(Tokenizer)] = plugin_named("words")
    max_classes: int = Field(default=10_000, ge=1)
    max_features: MaxFeatures = 2_000_000

    @abstractmethod
    def estimator_class(self) -> Any:
        """Give the River class."""

    @abstractmethod
    def blank_learner(self) -> EngineLearner[Any]:
        """Make a learner that has learned nothing, not even the names of its classes."""

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        return frozenset(
            {
                Capability.SAVE,
                Capability.DESCRIBE,
                Capability.EXPLAIN,
                Capability.FORGET,
                Capability.EDIT_CLASSES,
                Capability.COLUMNS,
            }
        )

    def class_options(self) -> ClassOptions:
        multi_label = getattr(self, "multi_label", False)
        return ClassOptions(self.classes or {}, self.closed_classes, self.max_classes, multi_label)

    def new_learner(self) -> EngineLearner[Any]:
        if self.closed_classes and not self.classes:
            raise SettingsError("model.closed_classes: a new model needs `classes` to close")
        check_fields(self, Fields())
        learner = self.blank_learner()
        learner.learn_names(known={})
        learner.flush()  # so that it can answer from those
        return learner

    def build(self) -> Any:
        return self.estimator_class().around(self, self.new_learner())

    def restore(self, state: State) -> Any:
        learner = self.blank_learner()
        learner.restore(Learned.from_state(state), check=True)
        return self.estimator_class().around(self, learner)

    def learner(self, estimator: Any) -> EngineLearner[Any]:
        learner: EngineLearner[Any] = estimator._learner
        return learner

    def dump(self, estimator: Any) -> State:
        return self.learner(estimator).dump()

    def describe(self, estimator: Any) -> Description:
        return self.learner(estimator).describe()
