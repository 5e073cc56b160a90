"""What `[answers]` adds to a result: its reasons, the suggestions, and the model's version."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from streamborn._errors import RecordError, SettingsError
from streamborn.answers.ranking import likeliest
from streamborn.documents.answers import Answers
from streamborn.documents.document import Document, Outcome, Result, batch_of
from streamborn.documents.fields import ALL, Fields
from streamborn.documents.output import Line, LineFormat
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability

_MOST_EXAMPLES = 3
_DIGEST_LENGTH = 12


class LineDetails:
    """A version is the start of a model's digest and, after a +, the labels learned since."""

    def __init__(self, model: TrainedModel, answers: Answers) -> None:
        self._model = model
        self._answers = answers
        if answers.explain:
            model.plugin.require_support(Capability.EXPLAIN)
        if answers.unknown:
            model.plugin.require_support(Capability.UNKNOWN)
        needed = Capability.QUOTE_EXAMPLES if answers.examples else Capability.NAME_EXAMPLES
        self._has_examples = bool(answers.explain) and model.can(needed)
        self.version = None
        if answers.model_version:
            self.version = model.version or (model.learner.describe().digest[:_DIGEST_LENGTH], 0)

    def blanks(self, fields: Fields) -> Line:
        """Give the fields of a line with no answer, or refuse a kept one that would replace any."""
        answers = self._answers
        lines = LineFormat(answers, self._model.learner.multi_label)
        own = lines.label_field(None)
        own["probability"] = None
        lists = {"explanation": answers.explain, "examples": self._has_examples, "top": answers.top}
        own |= {name: [] for name, is_on in lists.items() if is_on}
        if answers.model_version:
            own["model"] = None
        for name in fields.keep:
            if name in (*own, "id", *lines.reserved_fields()):
                raise SettingsError(
                    f"fields.keep: the output has a field {name!r} of its own, which that would "
                    f'overwrite. With "*", all fields are kept, and this one as input.{name}.'
                )
        return own | {name: None for name in fields.keep if name != ALL}

    def reasons(self, document: Document) -> dict[str, Any]:
        learner = self._model.learner
        batch = batch_of([document], with_labels=False)
        n = self._answers.explain
        reasons: dict[str, Any] = {}
        with suppress(RecordError):  # predicting the document will reject it
            reasons["explanation"] = [pair for pair in learner.explain(batch)[:n] if pair[1] > 0]
            if self._has_examples:
                quote = self._answers.examples
                reasons["examples"] = learner.nearest(batch, min(n, _MOST_EXAMPLES), quote)
        return reasons

    def note_learned(self, labels: int) -> None:
        if self.version:
            digest, since = self.version
            self.version = (digest, since + labels)

    def added_to(self, outcomes: list[Outcome], learns: bool) -> list[Outcome]:
        if not (self._answers.top or self.version):
            return outcomes
        return [self._detailed(each, learns) if type(each) is Result else each for each in outcomes]

    def _detailed(self, result: Result, learns: bool) -> Result:
        details = dict(result.details or {})
        if self._answers.top and result.prediction:
            best = likeliest(result.prediction, self._answers.top)
            details["top"] = [{"label": name, "probability": share} for name, share in best]
        if self.version:
            digest, since = self.version
            details["model"] = f"{digest}+{since}" if since else digest
            if learns and result.document.label is not None:
                self.note_learned(1)
        return replace(result, details=details)
