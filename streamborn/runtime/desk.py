"""Takes the records that come over HTTP through a job's processor, on the loop's thread."""

from collections.abc import Sequence
from itertools import groupby, islice
from typing import Any

from msgspec.structs import replace

from streamborn._errors import SettingsError
from streamborn.documents import lines
from streamborn.documents.document import Document, Outcome, Parsed, Reject, Result, accepted
from streamborn.documents.fields import Fields
from streamborn.documents.labels import members
from streamborn.documents.parser import LabelParser, Parser
from streamborn.learning.joining import JoiningProcessor
from streamborn.learning.review import ReviewQueue
from streamborn.plugins import Codec, Message
from streamborn.plugins.registry import resolve
from streamborn.runtime.bodies import Request
from streamborn.runtime.loop import Loop
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import Store

Line = dict[str, Any]

_IN_JOURNAL = "the journal holds records that came over HTTP and are in no checkpoint"


class Desk:
    """Gives each record a line. If the job learns, it then writes the requests to the journal."""

    def __init__(self, store: Store, loop: Loop, status: Status) -> None:
        self.store, self.inbox, self._loop, self._status = store, loop.inbox, loop, status
        processor = store.processor
        self.joining = processor if isinstance(processor, JoiningProcessor) else None
        self.queue = ReviewQueue(self.joining) if self.joining and processor.learns else None
        self._codec, self._parsers = resolve(Codec, "json"), dict[Any, Parser]()
        self._done: list[tuple[str, list[Any]]] = []

    def replay(self) -> None:
        """Do again what was acknowledged after the last checkpoint."""
        if not ((journal := self._loop.journal) and journal.position()):
            return
        for step, rows in journal.entries_after(self.store.positions):
            if self.queue is None:
                raise SettingsError(f"{_IN_JOURNAL}; run the job once with learning enabled")
            documents = [
                Document(id_, text, label, vector=vector, columns=tuple(columns))
                for id_, text, label, vector, columns in rows
            ]
            if refused := [e for e in self._apply(step, documents) if isinstance(e, Reject)]:
                raise SettingsError(
                    f"{_IN_JOURNAL}, and one is now refused: {refused[0].reason}. Run the job "
                    "once with the settings that it had."
                )
        self._loop.checkpoint()

    def handle(self, requests: Sequence[Request]) -> tuple[list[list[Line]], str | None]:
        """Also say why the labels among them may not outlive a kill, if they may not."""
        self._done.clear()
        answers, journal = self._answer(requests), self._loop.journal
        if journal and self.queue is not None:
            journal.append(self._done, durably=any(each.kind != "predict" for each in requests))
            return answers, journal.failure
        return answers, None

    def _do(self, step: str, parsed: Sequence[Parsed]) -> list[Outcome]:
        """Take a step, and note for the journal the documents that it has taken."""
        outcomes = self._apply(step, parsed)
        if self.queue is not None:
            refused = {each.message.origin for each in outcomes if type(each) is Reject}
            taken = (d for d in parsed if type(d) is Document and d.message.origin not in refused)
            rows = [(str(d.id), d.text, d.label, d.vector, d.columns) for d in taken]
            self._done.append((step, rows))
        return outcomes

    def _apply(self, step: str, parsed: Sequence[Parsed]) -> list[Outcome]:
        if not (joining := self.joining):
            return self.store.processor.process(parsed)
        if step == "label":
            self.store.http_labels += len(parsed)
            return joining.process_labels(parsed)
        if step == "unlabel":
            self.store.model_has_changed = True
            return [Result(d) for d in parsed if type(d) is Document and joining.unlabel(str(d.id))]
        outcomes = joining.process(parsed) if step == "keep" else joining.answer(parsed)
        # A refused early label has an outcome too, which is not this caller's.
        origins = {each.message.origin for each in parsed} if len(outcomes) > len(parsed) else None
        return [
            o
            for o in outcomes
            if not (origins and type(o) is Reject and o.message.origin not in origins)
        ]

    def _answer(self, requests: Sequence[Request]) -> list[list[Line]]:
        steps = {"predict": self._predict, "label": self._label, "unlabel": self._unlabel}
        answers = []
        for kind, group in groupby(requests, lambda each: each.kind):
            run = list(group)
            messages = [message for each in run for message in each.messages()]
            self._status.note_read(len(messages))
            done = iter(steps[kind](messages))
            answers += [list(islice(done, len(each.records))) for each in run]
            self._status.note_written(but_for_last_read=False)
        return answers

    def parse(self, kind: type[Parser], messages: Sequence[Message], learns: bool) -> list[Parsed]:
        """Plain `text`, `label` and `id` always work, whatever the job's fields are called."""
        fields, multi_label = self.store.job.fields, self.store.processor.classifier.multi_label
        if (key := (kind, learns, fields, multi_label)) not in self._parsers:
            loose = Fields.model_construct(_fields_set=set(), **dict(fields))
            self._parsers[key] = kind(loose, learns, multi_label)
        return self._parsers[key].parse(messages, self._codec)

    def _predict(self, messages: Sequence[Message]) -> list[Line]:
        outcomes = self._do("predict", _unlabelled(self.parse(Parser, messages, learns=False)))
        results = accepted(outcomes)
        self._loop.sinks.write_unsure(results)
        answers = iter(lines.answer_lines(results, may_abstain=False))
        return [
            _refusal(o) if isinstance(o, Reject) else _fields_of(next(answers)) for o in outcomes
        ]

    def _label(self, messages: Sequence[Message]) -> list[Line]:
        """A label that brings its text is a document, and then a late label for that."""
        assert self.joining
        assert self.queue is not None
        labels = self.joining.admitted(self._labels_in(messages))
        ids = [str(each.id) for each in labels if type(each) is Document]
        kept = self.joining.ledger.to_label(ids)
        new = [d for d in labels if type(d) is Document and _is_new(d, kept.get(str(d.id)))]
        outcomes = self._do("keep", _unlabelled(new))
        refused = {each.message.origin: each for each in outcomes if isinstance(each, Reject)}
        labels = [refused.get(each.message.origin, each) for each in labels]

        known = {id_: each[-1].label for id_, each in self.joining.ledger.to_label(ids).items()}
        forgotten = self.joining.ledger.forgotten(ids)
        rejects: list[Any] = self._do(
            "label", [each for each in labels if each.message.origin not in refused]
        )
        refused |= {each.message.origin: each for each in rejects}
        self.queue.drop(ids)
        return [
            _refusal(refused[each.message.origin])
            if each.message.origin in refused or isinstance(each, Reject)
            else self._receipt(each, known, forgotten)
            for each in labels
        ]

    def _labels_in(self, messages: Sequence[Message]) -> list[Parsed]:
        labels = self.parse(Parser, messages, learns=True)
        for n, each in enumerate(labels):
            if (
                each.lacks_text
                if isinstance(each, Reject)
                else not (each.label and _has_content(each))
            ):
                [labels[n]] = self.parse(LabelParser, [each.message], learns=True)
        return labels

    def _receipt(self, label: Document, known: dict[str, Any], forgotten: dict[str, bool]) -> Line:
        if (id_ := str(label.id)) not in known:
            status = "forgotten" if id_ in forgotten else "waiting"
        else:
            old, known[id_] = known[id_], label.label
            status = "learned" if old is None else "repeated" if old == label.label else "corrected"
        is_set = self.store.processor.classifier.multi_label
        named = {"labels": members(label.label)} if is_set else {"label": label.label}
        return {"id": label.id, **named, "status": status}

    def _unlabel(self, messages: Sequence[Message]) -> list[Line]:
        ids = [str(_fields_of(each).get("id")) if not each.error else "" for each in messages]
        done = {
            r.document.id for r in accepted(self._do("unlabel", [Document(i, "") for i in ids]))
        }
        return [{"id": id_, "was_labelled": id_ in done} for id_ in ids]


def _unlabelled(parsed: Sequence[Parsed]) -> list[Parsed]:
    return [replace(d, label=None) if type(d) is Document and d.label else d for d in parsed]


def _has_content(document: Document) -> bool:
    return bool(document.text.strip() or document.vector or document.columns)


def _is_new(document: Document, copies: Any) -> bool:
    """A line of `[unsure]` comes back with its text, but without its columns."""
    if not (copies and _has_content(document)):
        return _has_content(document)
    kept = copies[-1]
    filled = replace(
        document, vector=document.vector or kept.vector, columns=document.columns or kept.columns
    )
    return not kept.is_copy_of(filled if document.text.strip() else replace(filled, text=kept.text))


def _fields_of(message: Message) -> Line:
    fields: Any = message.payload
    return fields  # type: ignore[no-any-return]


def _refusal(reject: Reject) -> Line:
    index = int(reject.message.origin.rpartition(":")[2])
    return {"error": reject.reason, "index": index, **_fields_of(lines.reject_line(reject))}
