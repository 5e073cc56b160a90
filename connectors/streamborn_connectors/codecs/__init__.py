"""JSON, CSV, fastText and plain text, one record at a time."""

from streamborn_connectors.codecs.csv import CsvCodec
from streamborn_connectors.codecs.json import JsonCodec
from streamborn_connectors.codecs.text import FastTextCodec, TextCodec

__all__ = ["TEXT_CODECS", "CsvCodec", "FastTextCodec", "JsonCodec", "TextCodec"]

TEXT_CODECS = (JsonCodec, TextCodec, FastTextCodec, CsvCodec)
