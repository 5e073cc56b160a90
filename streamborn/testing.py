"""Conformance checks for plugins. Each raises `AssertionError` with the rule that was broken.

The built-in plugins pass the same checks.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np

from streamborn.documents.vectors import MAX_VECTOR_LENGTH
from streamborn.plugins import (
    Batch,
    Capability,
    Codec,
    Encoder,
    Message,
    Model,
    Question,
    Reader,
    Reply,
    Sink,
    Source,
    State,
    Teacher,
    Tokenizer,
)
from streamborn.runtime.sources import Backlog

__all__ = [
    "check_codec",
    "check_encoder",
    "check_model",
    "check_sink",
    "check_source",
    "check_teacher",
    "check_tokenizer",
]

_TEXTS = [
    "card charged twice",
    "",
    "two\nlines",
    'a "quote", a \\ and a ;',
    "déjà 中文 🙂",
    "x" * 9999,
]
_GARBAGE = [b"", b"\xff\xfe", b"\0", b'{"text":', b'"', b"[]", b"=", b"[" * 5000]


def check_source(source: Source, records: int, bad: int = 0) -> None:
    """Check reading, resuming, closing and bad records.

    The source must hold so many `records`, and get no more. Of those, `bad` are ones that it or
    its codec cannot read. One of these should come before a good one.
    """
    whole, end = _read(Backlog(source, None))
    _require(len(whole) == records, f"it gave {len(whole)} records, and not {records}")
    _require(len({each.origin for each in whole}) == records, "each record needs its own origin")
    rejected = sum(_is_bad(each, source.codec) for each in whole)
    _require(rejected == bad, f"{rejected} records were bad, and not {bad}")
    if end is None:  # it makes no promise to resume
        return

    _require(not _read(Backlog(source, end))[0], "resumed at its end, it must give nothing")
    for count in sorted({0, 1, records // 2, max(records - 1, 0)}):
        first, position = _read(Backlog(source, None), count)
        for _ in range(2):  # as after a crash
            rest = _read(Backlog(source, position))[0]
            rule = f"resumed after {count} records, it must give just the others"
            _require(_bag(first + rest) == _bag(whole), rule)
    splits = source.split(None, 2)
    if splits:
        pieces = [source.open_piece(_through_json(piece)) for piece in splits.pieces]
        in_pieces = [message for piece in pieces for message in _read(piece)[0]]
        _require(_bag(in_pieces) == _bag(whole), "its pieces must hold each record once")
        rest = _read(Backlog(source, _through_json(splits.span.end)))[0]
        _require(not rest, "resumed at the end of its pieces, it must give nothing")


def check_sink(
    sink: Sink, delivered: Callable[[], Sequence[Mapping[str, Any]]], exactly_once: bool = False
) -> None:
    """Check flushing, resuming and closing, with awkward texts.

    The sink must start empty. `delivered` reads back all of its records, as another program would.
    """
    records = [{"id": f"id-{n}", "label": text or "x"} for n, text in enumerate(_TEXTS)]
    messages = [Message(record, f"test:{n}", record["id"]) for n, record in enumerate(records)]

    def found() -> list[dict[str, Any]]:
        return [{"id": each.get("id"), "label": each.get("label")} for each in delivered()]

    with closing(sink.open(None)) as writer:
        writer.flush()  # a job does so before it has anything to write
        writer.write(messages[:3])
        position = _through_json(writer.flush())
        _require(
            found() == records[:3], "after flush, all that was written must be there, in order"
        )
        writer.write(messages[3:5])
        writer.flush()  # and then the job crashes before its checkpoint
    with closing(sink.open(position)) as writer:
        writer.write(messages[3:])
        writer.flush()
    writer.close()  # again, as after a failure
    firsts = list({each["id"]: each for each in found()}.values())
    _require(firsts == records, "after resuming, no record may be missing or changed")
    rule = "resuming must remove what was written after its position"
    _require(not exactly_once or found() == records, rule)


def check_codec(codec: Codec) -> None:
    """Check that texts come back as they went in, and that bad bytes raise only `ValueError`."""
    for text in _TEXTS:
        record = {"text": text, "label": "a label"}
        data = codec.encode(record)
        _require(codec.framing != "lines" or data[-1:] != b"\n", "a line must not end in a break")
        _require(dict(codec.decode(data)) == record, f"{record!r:.60} must come back as it was")
    for data in _GARBAGE:
        _is_bad(Message(data, "test"), codec)


def check_teacher(teacher: Teacher) -> None:
    """Check the form of its replies, also from several threads. It makes eight calls."""
    classes = {"billing": "charges and refunds", 'say "other"': ""}
    questions = [Question(n, text, classes) for n, text in enumerate(_TEXTS)]
    questions.append(Question("with columns", "", classes, ["plan=pro"]))
    questions.append(Question("several", _TEXTS[0], classes, multi_label=True))
    with teacher.open() as ask, ThreadPoolExecutor(teacher.calls_at_once) as threads:
        replies = list(threads.map(ask, questions))
    for question, reply in zip(questions, replies, strict=True):
        _require(isinstance(reply, Reply), "it must give a `Reply`")
        names = reply.names
        is_list = not isinstance(names, str) and all(isinstance(each, str) for each in names)
        _require(is_list, "a reply's names must be a list of strings")
        _require(question.multi_label or len(names) < 2, "it must give one name, or none")
        _require(type(reply.tokens) is int and reply.tokens >= 0, "its tokens must be a count")
    names_a_class = not classes.keys().isdisjoint(replies[0].names)
    _require(names_a_class, "it must name one of the question's classes")


def check_tokenizer(tokenizer: Tokenizer) -> None:
    """Check that it has no state, and that its weights are finite and not negative."""
    _require(isinstance(tokenizer.tokenize("a text"), Mapping), "tokenize must give a mapping")
    features = [dict(tokenizer.tokenize(text)) for text in _TEXTS]
    again = [dict(tokenizer.tokenize(text)) for text in reversed(_TEXTS)]
    _require(features == again[::-1], "a text must always give the same features")
    weights = [weight for each in features for weight in each.values()]
    _require(bool(weights), "some text must have a feature")
    _require(
        all(0 <= each < math.inf for each in weights), "weights must be finite and not negative"
    )


def check_encoder(encoder: Encoder) -> None:
    """Check that each text has one finite vector, whatever its batch and whenever it is loaded."""
    texts = [*filter(None, _TEXTS), "a word " * 5000, "half a pair \ud83d"]
    loaded = encoder.load()
    again = encoder.load()
    rule = "each load must give the same fingerprint, which is a text"
    _require(
        isinstance(loaded.fingerprint, str) and "" != loaded.fingerprint == again.fingerprint, rule
    )
    _require(loaded.batch_size >= 1, "its batch size must be at least 1")
    vectors = np.asarray(loaded.encode(texts))
    rule = f"it must give each text a row of 1 to {MAX_VECTOR_LENGTH:,} numbers"
    _require(vectors.ndim == 2 and len(vectors) == len(texts), rule)
    _require(1 <= vectors.shape[1] <= MAX_VECTOR_LENGTH, rule)
    _require(bool(np.isfinite(vectors).all()), "its vectors must be finite")
    _require(len(np.unique(vectors, axis=0)) > 1, "other texts must get other vectors")
    alone = np.concatenate([again.encode([text]) for text in reversed(texts)])[::-1]
    rule = "a vector must not depend on the other texts of its batch, nor on earlier calls"
    _require(np.allclose(alone, vectors, rtol=0, atol=1e-4 * abs(vectors).max()), rule)


def check_model(model: Model) -> None:
    """Check that neither the edges of batches nor saving and restoring change what it does."""
    rule = "it must be saved and described. With its own Learner, say so in `capabilities`"
    _require(model.capabilities() >= {Capability.SAVE, Capability.DESCRIBE}, rule)
    texts = [f"{text} word{n % 7}" for n, text in enumerate(_TEXTS * 12)]
    labels = [None if n % 5 == 4 else f"class {n % 3}" for n in range(len(texts))]
    batch = Batch(texts, labels, ids=list(map(str, range(len(texts)))))
    whole = model.learner(model.build())
    expected = list(whole.predict_learn(batch))
    _require(len(expected) == len(texts), "each text needs a prediction")
    _require(
        all(0 <= each.probability <= 1 + 1e-6 for each in expected), "probabilities lie in [0, 1]"
    )

    learner = model.learner(model.build())
    predictions: list[Any] = []
    for at in range(0, len(texts), 7):
        arrays, facts = learner.dump()
        copies = {name: array.copy() for name, array in arrays.items()}
        learner = model.learner(model.restore(State(copies, _through_json(facts))))
        predictions += learner.predict_learn(batch.select(range(at, min(at + 7, len(texts)))))
    is_the_same = all(
        one.label == other.label and math.isclose(one.probability, other.probability, abs_tol=1e-5)
        for one, other in zip(predictions, expected, strict=True)
    )
    _require(is_the_same, "in other batches, and restored between them, it must predict the same")
    learned = Counter(filter(None, labels))
    _require(dict(whole.describe().classes) == learned, "describe must count each label")


def _read(reader: Reader, count: float = math.inf) -> tuple[list[Message], Any]:
    messages: list[Message] = []
    with closing(reader):
        while limit := min(2, count - len(messages)):
            batch = reader.read(int(limit), 0.2)
            if batch is None:
                break
            _require(len(batch) <= limit, "read must give no more than its limit")
            messages += batch
        position = _through_json(reader.position())
    reader.close()  # again, as after a failure
    return messages, position


def _is_bad(message: Message, codec: Codec) -> bool:
    if message.error or not isinstance(message.payload, bytes):
        return bool(message.error) or message.payload is None
    try:
        record = codec.decode(message.payload)
    except ValueError:
        return True
    except Exception as error:
        raise AssertionError(f"decode must raise only ValueError, and not {error!r}") from error
    _require(isinstance(record, Mapping), "decode must give a mapping")
    return False


def _bag(messages: Sequence[Message]) -> Counter[str]:
    """Partitions may interleave in any way."""
    return Counter(map(repr, messages))


def _through_json(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value))
    except (TypeError, ValueError) as error:
        raise AssertionError(f"positions and state must be JSON: {error}") from error


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)
