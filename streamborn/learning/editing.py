"""Carries a change of classes through a model, its thresholds' evidence, and a job's ledger."""

from streamborn.documents.edits import ClassEdit
from streamborn.documents.fields import folded
from streamborn.learning.classifier import Classifier
from streamborn.learning.policy import edited_evidence
from streamborn.storage.ledger import Ledger


def apply_edit(edit: ClassEdit, classifier: Classifier, ledger: Ledger | None = None) -> list[str]:
    """Return any warnings. A `RecordError` has changed nothing."""
    if edit.new and classifier.fields and classifier.fields.fold_labels:
        edit = edit._replace(new=folded(edit.new))  # or no label could name it
    before = edit.new and classifier.present_name(edit.new)
    classifier.edit(edit)
    if classifier.evidence:
        classifier.evidence = edited_evidence(classifier.evidence, edit)
    if ledger:
        ledger.edit_classes(edit)
    if before in (edit.new, *edit.old):
        return []
    return [
        f"The label {edit.new!r} went to {before!r} until now. It no longer does, also in old "
        "files: a rebuild from those would mix the two classes."
    ]
