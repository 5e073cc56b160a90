"""A model file with a right checksum can still hold anything. It is refused, or else it works."""

import json
import re
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from streamborn import load
from streamborn.documents.fields import Fields
from streamborn.models.loading import load_model
from streamborn.models.settings import choose_model
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Batch, Source, StreambornError
from streamborn.plugins.registry import resolve
from streamborn.state.model_file import _checksum, _read_checked, write_model
from tests.runtime.support import file
from tests.support import stream

pytestmark = pytest.mark.usefixtures("here")
ODD_VALUES = [None, -1, 2**70, 1e300, "", "born", [], [[]], [{}], {}, {"type": 1}, True]


@cache
def stored(type_):
    model = TrainedModel.new(choose_model({"type": type_}))
    model.learner.learn(Batch(*stream(80)))
    Path("in.jsonl").write_text("{}")
    source = resolve(Source, file("in.jsonl"))
    model.ranges.note(source, None, source.split(None, 1).span.end, extends=False)
    model.fields, model.evidence = Fields(text="body"), {"window": [0.5], "fresh": []}
    write_model(Path("model"), model.to_file())
    return _read_checked(Path("model"))


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def forge(header, arrays):
    header = header | {"checksum": _checksum(header, arrays)}
    Path("forged").write_bytes(safetensors.numpy.save(arrays, {"streamborn": json.dumps(header)}))
    return Path("forged")


def use(path):
    model = load_model(path)
    before = model.learner.describe().digest
    assert len(model.learner.predict_learn(Batch(*stream(40, 1)))) == 40
    assert model.learner.describe().digest != before
    model.top_words(model.learner.labels()[0], 1000)
    model.ranges.position_in(resolve(Source, file(".")))


def works(path):
    """Once a file is open, only its ranges can be refused, or a class that it left no room in."""
    try:
        use(path)
    except StreambornError as error:
        if not re.search(f"{path.name}|inputs is damaged|would overflow", str(error)):
            raise
        return False
    return True


@st.composite
def forgeries(draw, header, arrays):
    header, arrays = json.loads(json.dumps(header)), dict(arrays)
    if draw(st.booleans()):
        holder, key = draw(st.sampled_from(places(header)))
        holder[key] = draw(st.sampled_from(ODD_VALUES))
        return header, arrays
    name = draw(st.sampled_from(sorted(arrays)))
    arrays[name] = array = arrays[name].copy()
    change = draw(st.sampled_from([0, 1, -1, 255, 2**31, 2**62, "cut", "drop"]))
    if change == "drop":
        del arrays[name]
    elif change == "cut":
        arrays[name] = array[1:].copy()
    elif array.size:
        array.flat[draw(st.integers(0, array.size - 1))] = np.array(change).astype(array.dtype)
    return header, arrays


@pytest.mark.parametrize("type_", ["born", "hybrid", "born-layer", "sphere"])
def test_a_forged_file(type_):
    assert works(forge(*stored(type_)))
    outcomes = Counter()

    @given(forgeries(*stored(type_)))
    def check(forgery):
        outcomes[works(forge(*forgery))] += 1

    check()
    # The kernels must meet forged values, and the checks must stop some.
    assert min(outcomes[True], outcomes[False]) > outcomes.total() / 10


@pytest.mark.parametrize("type_", ["born", "sphere"])
@pytest.mark.parametrize("octet", [0xFF, 0xFE], ids=["no UTF-8", "no JSON"])
def test_a_word_that_is_no_text_is_shown_escaped(type_, octet):
    header, arrays = stored(type_)
    spellings = arrays["spellings"].copy()
    spellings[0] = octet
    model = load_model(forge(header, arrays | {"spellings": spellings}))
    assert f"\\x{octet:x}opic0" in model.top_words("class 0", 1000)


@pytest.mark.parametrize("end", [None, {}, {"ranges": "born"}, {"ranges": [{}]}])
def test_ranges_that_make_no_sense(end):
    model = TrainedModel.new(choose_model({}))
    model.ranges.note(resolve(Source, file("x")), 0, end, extends=False)
    with pytest.raises(StreambornError, match="inputs is damaged"):
        model.ranges.position_in(resolve(Source, file("x")))


@pytest.mark.parametrize("header", ["[" * 100_000, "null", '{"format_version": "1"}'], ids=len)
def test_a_header_that_is_no_header(header):
    Path("forged").write_bytes(safetensors.numpy.save({}, {"streamborn": header}))
    with pytest.raises(StreambornError, match="damaged"):
        load("forged")


def test_a_batch_size_that_no_array_could_have():
    with pytest.raises(StreambornError, match="batch_size"):
        choose_model({"type": "sphere", "batch_size": 2**70})
