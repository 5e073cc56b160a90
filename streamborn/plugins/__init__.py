"""The contracts for sources, sinks, codecs, tokenizers and models.

A plugin is a frozen pydantic model of its own options, registered in one of the entry-point groups
`streamborn.sources`, `.sinks`, `.codecs`, `.tokenizers` and `.models`.
"""

from streamborn._errors import RecordError, SettingsError, StreambornError
from streamborn.plugins.connectors import Codec, Message, Reader, Sink, Source, Writer
from streamborn.plugins.learning import Description, Model, Prediction, State, Tokenizer

__all__ = [
    "Codec",
    "Description",
    "Message",
    "Model",
    "Prediction",
    "Reader",
    "RecordError",
    "SettingsError",
    "Sink",
    "Source",
    "State",
    "StreambornError",
    "Tokenizer",
    "Writer",
]
