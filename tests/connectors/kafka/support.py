import json
from contextlib import closing

from streamborn.plugins import Message, Sink, Source
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import resolve
from tests.support import eventually


def opened(contract, settings, position=None):
    with as_settings_error():
        return closing(resolve(contract, settings).open(position))


def reading(settings, position=None):
    return opened(Source, settings, json.loads(json.dumps(position)))


def take(reader, count):
    messages = []

    def has_enough():
        messages.extend(reader.read(count - len(messages), 0.2))
        return len(messages) == count

    eventually(has_enough)
    return messages


def values(reader, count):
    return [message.payload.decode() for message in take(reader, count)]


def reach_the_end(reader):
    """Wait until nothing lags, and see that nothing more came."""

    def is_there():
        assert reader.read(1, 0.2) == []
        return reader.lag() == 0

    eventually(is_there)


def deliver(settings, records):
    with opened(Sink, settings) as writer:
        writer.write([Message(each, "origin", each.get("id")) for each in records])
        writer.flush()
