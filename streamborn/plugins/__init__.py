"""The contracts for sources, sinks, codecs, tokenizers and models.

A plugin is a frozen pydantic model of its own options, registered in one of the entry-point groups
`streamborn.sources`, `.sinks`, `.codecs`, `.tokenizers` and `.models`.
"""

from streamborn._errors import RecordError, SettingsError, SourceError, StreambornError
from streamborn.plugins.connectors import (
    Codec,
    Member,
    Message,
    Reader,
    Sink,
    Source,
    Span,
    Splits,
    Writer,
)
from streamborn.plugins.learning import Description, Model, Prediction, State, Tokenizer
from streamborn.plugins.options import Options, check_writable, suggest

__all__ = [
    "Codec",
    "Description",
    "Member",
    "Message",
    "Model",
    "Options",
    "Prediction",
    "Reader",
    "RecordError",
    "SettingsError",
    "Sink",
    "Source",
    "SourceError",
    "Span",
    "Splits",
    "State",
    "StreambornError",
    "Tokenizer",
    "Writer",
    "check_writable",
    "suggest",
]
