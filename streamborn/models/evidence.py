"""What the thresholds have seen. It is saved with a model, so that they work from the start."""

from collections.abc import Mapping
from typing import Any

from streamborn.plugins import ClassEdit

Evidence = dict[str, Any]
"""What the thresholds have seen of recent labelled predictions, as JSON."""


def checked_evidence(saved: Mapping[str, Any]) -> Evidence:
    """Make all of its values numbers, or raise."""

    def numbers(table: Mapping[str, Any], *keys: str) -> Evidence:
        lists = "window", "fresh", "weights"
        return {k: list(map(float, table[k])) if k in lists else float(table[k]) for k in keys}

    classes = {
        name: {
            "precision": numbers(each["precision"], "window", "fresh", "debt", "settled"),
            "recall": numbers(each["recall"], "window", "debt", "seen"),
        }
        for name, each in dict(dict(saved).get("classes", {})).items()
    }
    overall = numbers(saved, "window", "fresh", *saved.keys() & {"weights"})
    if len(overall.get("weights", ())) not in (0, len(saved["window"]) + len(saved["fresh"])):
        raise ValueError("the saved data of its thresholds is inconsistent")
    return overall | ({"classes": classes} if classes else {})


def edited_evidence(evidence: Evidence, edit: ClassEdit) -> Evidence:
    """A merged class has other probabilities than its parts had, so only a renamed one's holds."""
    classes = dict(evidence.get("classes", {}))
    moved = [classes.pop(name) for name in (*edit.old, edit.new) if name in classes]
    if edit.is_rename and moved:
        classes[edit.new] = moved[0]
    return evidence | {"classes": classes}
