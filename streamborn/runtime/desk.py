"""Takes the records that come over HTTP through a job's processor, on the loop's thread."""

import json
import logging
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

import orjson
from msgspec.structs import replace

from streamborn._errors import SettingsError
from streamborn.documents import lines
from streamborn.documents.document import Document, Outcome, Parsed, Reject, accepted
from streamborn.documents.extras import LONG_INTEGER
from streamborn.documents.fields import Fields
from streamborn.documents.labels import members
from streamborn.documents.parser import LabelParser, Parser
from streamborn.learning.joining import JoiningProcessor
from streamborn.learning.review import ReviewQueue
from streamborn.plugins import Codec, Message
from streamborn.plugins.registry import resolve
from streamborn.runtime.loop import Loop
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import Store
from streamborn.storage.journal import Call

Line = dict[str, Any]

_log = logging.getLogger(__name__)


class Request(NamedTuple):
    """A call with its body parsed. Its kind is `predict`, `label` or `unlabel`."""

    call: Call
    records: list[Any]
    is_list: bool

    @staticmethod
    def of(call: Call) -> "Request":
        """Raise `ValueError` if the body is no JSON. The quick parser would round long integers."""
        value = orjson.loads(call.body.removeprefix(b"\xef\xbb\xbf"))
        value = json.loads(call.body) if LONG_INTEGER.search(call.body) else value
        return Request(call, value if isinstance(value, list) else [value], isinstance(value, list))

    def messages(self) -> Iterator[Message]:
        for n, record in enumerate(self.records):
            origin = f"{self.call.origin}:{n}"
            if isinstance(record, dict | str):
                yield Message({"text": record} if isinstance(record, str) else record, origin)
            else:
                yield Message(json.dumps(record).encode(), origin, error="not a JSON object")


class Desk:
    """Gives each record a line. If the job learns, it then writes the requests to the journal."""

    def __init__(self, store: Store, loop: Loop, status: Status) -> None:
        self.store, self.inbox, self._loop, self._status = store, loop.inbox, loop, status
        processor = store.processor
        self.joining = processor if isinstance(processor, JoiningProcessor) else None
        self.queue = ReviewQueue(self.joining) if self.joining and processor.learns else None
        self._codec, self._parsers = resolve(Codec, "json"), dict[Any, Parser]()

    def replay(self) -> None:
        """Do again what was acknowledged after the last checkpoint."""
        if (journal := self._loop.journal) and journal.name:
            if journal.is_ahead_of(self.store.positions):
                if self.queue is None:
                    raise SettingsError(
                        "the journal holds labels that came over HTTP and are in no checkpoint; "
                        "run the job once with learning enabled"
                    )
                for call in journal.calls():
                    self._answer([Request.of(call)])
                _log.info("Took in %s records again from the journal.", f"{self._status.unsaved:,}")
            self._loop.checkpoint()

    def handle(self, requests: Sequence[Request]) -> tuple[list[list[Line]], str | None]:
        """Also say why the labels among them may not outlive a kill, if they may not."""
        answers, journal = self._answer(requests), self._loop.journal
        if journal and self.queue is not None:
            calls = [each.call for each in requests]
            try:
                journal.append(calls, sync=any(each.kind != "predict" for each in calls))
            except OSError as error:
                return answers, f"cannot write the journal: {error.strerror}"
        return answers, None

    def _answer(self, requests: Sequence[Request]) -> list[list[Line]]:
        steps = {"predict": self._predict, "label": self._label, "unlabel": self._unlabel}
        answers = []
        for kind, group in groupby(requests, lambda each: each.call.kind):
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
        outcomes = self._process(self.parse(Parser, messages, learns=False))
        results = accepted(outcomes)
        self._loop.sinks.write_unsure(results)
        answers = iter(lines.answer_lines(results, may_abstain=False))
        return [
            _refusal(o) if isinstance(o, Reject) else _fields_of(next(answers)) for o in outcomes
        ]

    def _process(self, parsed: Sequence[Parsed]) -> list[Outcome]:
        """Only `/v1/labels` teaches. A refused early label has an outcome too; leave that out."""
        bare = [replace(d, label=None) if type(d) is Document and d.label else d for d in parsed]
        outcomes = self.store.processor.process(bare)
        if len(outcomes) == len(parsed):
            return outcomes
        origins = {each.message.origin for each in parsed}
        return [o for o in outcomes if not isinstance(o, Reject) or o.message.origin in origins]

    def _label(self, messages: Sequence[Message]) -> list[Line]:
        """A label that brings its text is a document, and then a late label for that."""
        assert self.joining
        assert self.queue is not None
        labels = self.joining.admitted(self._labels_in(messages))
        ids = [str(each.id) for each in labels if type(each) is Document]
        kept = self.joining.ledger.to_label(ids)
        new = [d for d in labels if type(d) is Document and _is_new(d, kept.get(str(d.id)))]
        refused = {o.message.origin: o for o in self._process(new) if isinstance(o, Reject)}
        labels = [refused.get(each.message.origin, each) for each in labels]

        known = {id_: each[-1].label for id_, each in self.joining.ledger.to_label(ids).items()}
        forgotten = self.joining.ledger.forgotten(ids)
        rejects: list[Any] = self.joining.process_labels(
            [each for each in labels if each.message.origin not in refused]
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
        assert self.joining
        ids = [str(_fields_of(each).get("id")) if not each.error else "" for each in messages]
        self.store.model_has_changed = True
        return [{"id": id_, "was_labelled": self.joining.unlabel(id_)} for id_ in ids]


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
