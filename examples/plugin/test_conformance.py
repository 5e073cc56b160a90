import json
import sqlite3
from contextlib import closing

from streamborn_example.codec import FormCodec
from streamborn_example.model import VotesModel
from streamborn_example.sink import SqliteSink
from streamborn_example.source import SqliteSource
from streamborn_example.tokenizer import Shingles

from streamborn import testing


def test_source(tmp_path):
    messages = [b"text=one", b"no form", b"text=two&label=a", b"text=three"]
    with closing(sqlite3.connect(path := tmp_path / "inbox.db")) as database, database:
        database.execute("CREATE TABLE inbox (number INTEGER PRIMARY KEY, message BLOB)")
        database.executemany("INSERT INTO inbox (message) VALUES (?)", zip(messages))
    testing.check_source(SqliteSource(path=path, codec=FormCodec()), records=4, bad=1)


def test_sink(tmp_path):
    def delivered():
        with closing(sqlite3.connect(tmp_path / "out.db")) as database:
            return [
                json.loads(record) for (record,) in database.execute("SELECT record FROM outbox")
            ]

    testing.check_sink(SqliteSink(path=tmp_path / "out.db"), delivered, exactly_once=True)


def test_codec():
    testing.check_codec(FormCodec())


def test_tokenizer():
    testing.check_tokenizer(Shingles())


def test_model():
    testing.check_model(VotesModel(tokenizer=Shingles()))
