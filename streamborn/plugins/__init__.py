"""The contracts for sources, sinks, codecs, tokenizers, encoders, models and teachers.

A plugin is a frozen pydantic model of its own options, registered in one of the entry-point groups
`streamborn.sources`, `.sinks`, `.codecs`, `.tokenizers`, `.encoders`, `.models` and `.teachers`.
"""

from streamborn._errors import (
    RecordError,
    SettingsError,
    SourceError,
    StreambornError,
    TryAgain,
    require,
)
from streamborn.plugins.charsets import guess_encoding
from streamborn.plugins.connectors import (
    BLANK_LINE,
    Codec,
    Connectors,
    Member,
    Message,
    Reader,
    Recognizer,
    Sink,
    Source,
    Span,
    Splits,
    Trouble,
    Writer,
)
from streamborn.plugins.features import Encoder, LoadedEncoder, Tokenizer
from streamborn.plugins.field_names import field_key, nested
from streamborn.plugins.json_reader import DEEPEST_JSON, read_json, read_plain_json
from streamborn.plugins.learner import (
    NO_TAG,
    Batch,
    ClassEdit,
    ClassRules,
    Description,
    Distributions,
    Label,
    Learner,
    Prediction,
    State,
    Vectors,
)
from streamborn.plugins.mail import LONGEST_MAIL, Mail, is_mail, read_mail
from streamborn.plugins.model import Capability, Model
from streamborn.plugins.network import is_this_machine, refuse_plaintext
from streamborn.plugins.options import LocalPath, Options, check_writable, suggest
from streamborn.plugins.registry import by_name
from streamborn.plugins.teacher import (
    Ask,
    Question,
    QuestionRefused,
    Reply,
    Teacher,
    TeacherBusy,
    TeacherFailed,
)

__all__ = [
    "BLANK_LINE",
    "DEEPEST_JSON",
    "LONGEST_MAIL",
    "NO_TAG",
    "Ask",
    "Batch",
    "Capability",
    "ClassEdit",
    "ClassRules",
    "Codec",
    "Connectors",
    "Description",
    "Distributions",
    "Encoder",
    "Label",
    "Learner",
    "LoadedEncoder",
    "LocalPath",
    "Mail",
    "Member",
    "Message",
    "Model",
    "Options",
    "Prediction",
    "Question",
    "QuestionRefused",
    "Reader",
    "Recognizer",
    "RecordError",
    "Reply",
    "SettingsError",
    "Sink",
    "Source",
    "SourceError",
    "Span",
    "Splits",
    "State",
    "StreambornError",
    "Teacher",
    "TeacherBusy",
    "TeacherFailed",
    "Tokenizer",
    "Trouble",
    "TryAgain",
    "Vectors",
    "Writer",
    "by_name",
    "check_writable",
    "field_key",
    "guess_encoding",
    "is_mail",
    "is_this_machine",
    "nested",
    "read_json",
    "read_mail",
    "read_plain_json",
    "refuse_plaintext",
    "require",
    "suggest",
]
