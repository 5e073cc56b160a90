import json
from contextlib import closing
from pathlib import Path

from streamborn.documents.fields import Fields
from streamborn.documents.parser import Parser
from streamborn_connectors.file.source import FileSource


def source_of(path, **options):
    return FileSource(path=path, **options).expecting(Fields().names())


def drain(path, position=None, limit=None, **options):
    """Return the messages and the position after them, as it would come back from a checkpoint."""
    messages = []
    with closing(source_of(path, **options).open(position)) as reader:
        while len(messages) != limit and (batch := reader.read(1, 1)) is not None:
            messages += batch
        return messages, json.loads(json.dumps(reader.position()))


def contents(name, data, **options):
    Path(name).write_bytes(data)
    return [message.error or message.payload for message in drain(name, **options)[0]]


def documents(path, position=None, **options):
    """Give each record's words and label, or the reason why it is rejected."""
    parser, codec = Parser(Fields()), source_of(path, **options).codec
    parsed = parser.parse(drain(path, position, **options)[0], codec)
    return [getattr(each, "reason", None) or (each.text.split(), each.label) for each in parsed]
