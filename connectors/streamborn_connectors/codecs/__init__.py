"""JSON, CSV, fastText, mail and plain text, one record at a time."""

from streamborn_connectors.codecs.csv import CsvCodec
from streamborn_connectors.codecs.json import JsonCodec
from streamborn_connectors.codecs.mail import MailCodec
from streamborn_connectors.codecs.text import FastTextCodec, TextCodec

__all__ = ["TEXT_CODECS", "CsvCodec", "FastTextCodec", "JsonCodec", "MailCodec", "TextCodec"]

TEXT_CODECS = (JsonCodec, TextCodec, FastTextCodec, CsvCodec, MailCodec)
