from streamborn.plugins import Sink, Source
from streamborn.plugins.registry import resolve
from streamborn.testing import check_sink, check_source
from tests.support import records


def test_the_source(broker):
    broker.send(topic := broker.topic(2), [b"bad", None, *records(5)])
    check_source(resolve(Source, broker.settings(topic)), records=7, bad=2)


def test_the_sink(broker):
    sink = resolve(Sink, broker.settings(topic := broker.topic()))
    check_sink(sink, lambda: broker.records(topic))
