"""What `[answers]` adds to a result: its reasons, the suggestions, and the model's version."""

from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec.structs import replace

from streamborn._errors import RecordError, SettingsError
from streamborn.documents.answers import Answers, Ranked
from streamborn.documents.document import Document, Outcome, Result
from streamborn.documents.fields import Fields
from streamborn.learning.classifier import Classifier
from streamborn.plugins.learning import supports

_MOST_EXAMPLES = 3
_DIGEST_LENGTH = 12


class LineDetails:
    """A version is the start of a model's digest and, after a +, the labels learned since."""

    def __init__(self, classifier: Classifier, answers: Answers) -> None:
        self._classifier, self._answers, self.explains = classifier, answers, bool(answers.explain)
        method = "nearest" if answers.examples else "nearest_ids"
        self._has_examples = self.explains and supports(classifier.model, method)
        self._nearest = classifier.nearest if answers.examples else classifier.nearest_ids
        if self.explains:
            classifier.model.require_support("explain")
        self.version = classifier.version if answers.model_version else None
        if answers.model_version and not self.version:
            self.version = classifier.describe().digest[:_DIGEST_LENGTH], 0

    def blanks(self, fields: Fields) -> dict[str, Any]:
        """Give the fields of a line with no answer, or refuse a kept one that would replace any."""
        answers = self._answers
        own: dict[str, Any] = {"labels": []} if self._classifier.multi_label else {"label": None}
        lists = {"explanation": self.explains, "examples": self._has_examples, "top": answers.top}
        own |= {"probability": None} | {name: [] for name, is_on in lists.items() if is_on}
        own |= {"model": None} if answers.model_version else {}
        for name in fields.keep:
            if name in (*own, "id", "reason", "guess"):
                raise SettingsError(
                    f"fields.keep: the output has a field {name!r} of its own, which that would "
                    f'overwrite. With "*", all fields are kept, and this one as input.{name}.'
                )
        return own | {name: None for name in fields.keep if name != "*"}

    def reasons(self, document: Document) -> dict[str, Any]:
        reasons: dict[str, Any] = {}
        with suppress(RecordError):  # predicting the document will reject it
            if n := self._answers.explain:
                strongest = self._classifier.explain(document)[:n]
                reasons["explanation"] = [pair for pair in strongest if pair[1] > 0]
            if self._has_examples:
                reasons["examples"] = self._nearest(document, min(n, _MOST_EXAMPLES))
        return reasons

    def note_learned(self, labels: int) -> None:
        if self.version:
            self.version = self.version[0], self.version[1] + labels

    def added_to(self, outcomes: list[Outcome], learns: bool) -> list[Outcome]:
        if not (self._answers.top or self.version or self._classifier.multi_label):
            return outcomes
        return [self._detailed(each, learns) if type(each) is Result else each for each in outcomes]

    def _detailed(self, result: Result, learns: bool) -> Result:
        details = dict(result.details or {})
        if self._answers.top and isinstance(result.prediction, Ranked):
            best = islice(result.prediction.probabilities.items(), self._answers.top)
            details["top"] = [{"label": name, "probability": share} for name, share in best]
        if self.version:
            digest, since = self.version
            details["model"] = f"{digest}+{since}" if since else digest
            self.note_learned(learns and result.document.label is not None)
        return replace(result, details=details)
