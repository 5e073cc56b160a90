"""A model of any type, with all that its file says about it."""

import logging
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from streamborn._errors import SettingsError
from streamborn.documents.amounts import CommaLead
from streamborn.documents.fields import Fields, folded
from streamborn.models.capabilities import check_fields
from streamborn.models.evidence import Evidence, checked_evidence, edited_evidence
from streamborn.models.ranges import LearnedRanges
from streamborn.models.settings import (
    choose_model,
    describe_changes,
    overlaid,
    refuse_changes,
    settings_of,
)
from streamborn.plugins import Capability, ClassEdit, Learner, Model, State, field_key
from streamborn.plugins.registry import name_of
from streamborn.state.model_file import FORMAT_VERSION, ModelFile, loading

_OF_THIS_MACHINE = ("device", "threads")  # among an encoder's options

_log = logging.getLogger(__name__)


@dataclass
class TrainedModel:
    """It loads, adjusts and saves. All that is done with documents goes to its `learner`."""

    plugin: Model
    estimator: Any
    ranges: LearnedRanges = field(default_factory=LearnedRanges)
    fields: Fields | None = None  # that it was last taught from
    evidence: Evidence | None = None
    format_version: int = FORMAT_VERSION
    version: tuple[str, int] | None = None  # as a job last saved it; see `LineDetails`
    comma_lead: CommaLead = field(default_factory=dict)  # in the sources that it has learned
    learner: Learner = field(init=False)

    def __post_init__(self) -> None:
        self.replace_estimator(self.estimator)

    def replace_estimator(self, estimator: Any) -> None:
        self.estimator = estimator
        self.learner = self.plugin.learner(estimator)

    @classmethod
    def new(cls, plugin: Model) -> Self:
        return cls(plugin, plugin.build())

    def make_ready(self) -> None:
        """Compile the kernels and load any encoder now, so that no record has to wait for that."""
        self.learner.warm_up()
        self.learner.load_encoder()

    def can(self, capability: Capability) -> bool:
        return capability in self.plugin.capabilities()

    @classmethod
    def from_file(cls, file: ModelFile, path: Path) -> Self:
        """The `path` is for the error, should the content make no sense."""
        facts = file.provenance
        with loading(path):
            plugin = choose_model(file.settings)
            model = cls(plugin, plugin.restore(file.state), LearnedRanges(facts["ranges"]))
            model.format_version = file.format_version
            if facts["fields"]:
                model.fields = Fields.model_validate(facts["fields"])
            if facts["evidence"]:
                model.evidence = checked_evidence(facts["evidence"])
            if facts.get("version"):
                digest, labels = facts["version"]
                model.version = (str(digest), int(labels))
            for column, lead in dict(facts.get("comma_lead", {})).items():
                model.comma_lead[column] = int(lead)
        return model

    def to_file(self) -> ModelFile:
        return ModelFile(self.saved_settings(), self.learner.dump(), self.provenance())

    def file_maker(self) -> Callable[[State], ModelFile]:
        """Copy all but the state, for a thread that makes the file while this model learns on."""
        settings = self.saved_settings()
        provenance = deepcopy(self.provenance())
        return lambda state: ModelFile(settings, state, provenance)

    def provenance(self) -> dict[str, Any]:
        fields = self.fields and self.fields.model_dump(mode="json", exclude={"keep"})
        evidence = self.evidence
        if evidence and evidence.get("classes"):  # a forgotten class must leave no name
            names = set(self.learner.labels())
            classes = {name: each for name, each in evidence["classes"].items() if name in names}
            evidence = evidence | {"classes": classes}
        facts = {"ranges": list(self.ranges.ranges), "fields": fields, "evidence": evidence}
        if self.comma_lead:
            facts["comma_lead"] = dict(self.comma_lead)
        return facts

    def saved_settings(self) -> dict[str, Any]:
        settings = settings_of(self.plugin)
        encoder = self.learner.encoder()
        if encoder:
            options = encoder.model_dump(mode="json", by_alias=True)
            settings["encoder"] = {k: v for k, v in options.items() if k not in _OF_THIS_MACHINE}
        return {key: value for key, value in settings.items() if key not in self.plugin.unsaved}

    def adjusted(self, settings: Mapping[str, Any]) -> Self:
        """Go on with these settings in place of the stored ones, or refuse with what differs."""
        stored = settings_of(self.plugin)
        if settings.get("type", stored["type"]) != stored["type"]:
            refuse_changes("model", {"type": stored["type"]}, settings)
        plugin = choose_model(overlaid(stored, settings))
        wanted = settings_of(plugin)
        if wanted == stored:
            return self
        fixed = {key: stored.get(key) for key in stored | wanted if key not in plugin.adjustable}
        fixed |= {k: stored.get(k) for k in plugin.set_for_good if (k in stored) != (k in wanted)}
        refuse_changes("model", fixed, wanted)
        if self.can(Capability.VECTORS) and ("encoder" in stored) != ("encoder" in wanted):
            raise SettingsError("model.encoder: a model cannot change between words and vectors")
        model = replace(self, plugin=plugin, estimator=plugin.restore(self.learner.dump()))
        model.learner.options_changed(stored)
        return model

    def with_unsaved(self, settings: Mapping[str, Any]) -> Self:
        """Take from these settings only those that a model file leaves out, such as `device`."""
        return self.adjusted({key: settings[key] for key in self.plugin.unsaved & set(settings)})

    def teach_from(self, fields: Fields) -> None:
        """Check the fields that it is about to learn from, and say how they differ from before."""
        changes = describe_changes("fields", _meaning(self.fields or fields), _meaning(fields))
        if changes:
            _log.warning("The model was taught from other fields: %s.", changes)
        has_passed_columns_over = self.fields and self.fields.columns()
        if fields.columns() and has_passed_columns_over and not self.can(Capability.COLUMNS):
            refusal = Capability.COLUMNS.refusal(name_of(self.plugin))
            _log.warning("The columns are ignored: %s", refusal)
        else:
            check_fields(self.plugin, fields)
        self.fields = fields

    def was_taught_from(self, fields: Fields) -> bool:
        own = self.fields or fields
        return _meaning(own) == _meaning(fields) and field_key(own.id) == field_key(fields.id)

    def edit_classes(self, edit: ClassEdit) -> tuple[ClassEdit, list[str]]:
        """Return the edit as it was made, and any warnings. A `RecordError` has changed nothing."""
        self.plugin.require_support(Capability.EDIT_CLASSES)
        if edit.new and self.fields and self.fields.fold_labels:
            edit = edit._replace(new=folded(edit.new))  # or no label could name it
        meant_before = self.learner.class_rules().renamed(edit.new)
        self.learner.edit_classes(edit)
        if self.evidence:
            self.evidence = edited_evidence(self.evidence, edit)
        if meant_before in (edit.new, *edit.old):
            return edit, []
        warning = (
            f"The label {edit.new!r} went to {meant_before!r} until now. It no longer does, also "
            "in old files: a rebuild from those would mix the two classes."
        )
        return edit, [warning]

    def top_words(self, label: str, n: int) -> list[str]:
        """For people, who gain nothing from seeing a word in two spellings."""
        words: dict[str, str] = {}
        for feature, _ in self.learner.top_features(label, 3 * n):
            words.setdefault(str(feature).casefold(), str(feature))
        return list(words.values())[:n]


def _meaning(fields: Fields) -> dict[str, Any]:
    """Give all the settings that decide what is learned from a record."""
    return fields.meaning() | {
        "categories": sorted(map(field_key, fields.categories)),
        "numbers": sorted(map(field_key, fields.numbers)),
        "decimal": fields.decimal,
        "clean": sorted(fields.clean),
        "vector": fields.vector and field_key(fields.vector),
        "label_separator": fields.label_separator,
    }
