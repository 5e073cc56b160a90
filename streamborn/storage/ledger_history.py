"""What it takes to bring the ledger back to how it stood at a version. It copies no text."""

from sqlite3 import Connection

from streamborn.storage.ledger import has_table

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS past_labels (
        version INTEGER, number INTEGER, label BLOB, inline_label BLOB, learned_at INTEGER,
        PRIMARY KEY (version, number)
    )""",
    """CREATE TABLE IF NOT EXISTS past_early_labels (
        version INTEGER, number INTEGER, time REAL, id BLOB, label BLOB,
        PRIMARY KEY (version, number)
    )""",
    # A trigger, so that it also sees what `run` changes after the newest version.
    """CREATE TRIGGER IF NOT EXISTS note_past_label AFTER UPDATE ON documents BEGIN
        INSERT OR IGNORE INTO past_labels
        SELECT number, old.number, old.label, old.inline_label, old.learned_at FROM versions
        WHERE number = (SELECT max(number) FROM versions) AND old.number <= last_document;
    END""",
)
_MARK = (
    """UPDATE versions SET last_document = (SELECT ifnull(max(number), 0) FROM documents)
        WHERE number = :version""",
    "INSERT INTO past_early_labels SELECT :version, * FROM early_labels",
)
_UNDO = (
    # By time too, since numbers are used again once the newest documents are gone.
    """DELETE FROM documents
        WHERE number > (SELECT last_document FROM versions WHERE number = :version)
        OR time > (SELECT time FROM versions WHERE number = :version)""",
    """UPDATE documents SET (label, inline_label, learned_at) = (
            SELECT label, inline_label, learned_at FROM past_labels AS past
            WHERE version >= :version AND past.number = documents.number ORDER BY version LIMIT 1
        ) WHERE number IN (SELECT number FROM past_labels WHERE version >= :version)""",
    "DELETE FROM past_labels WHERE version >= :version",
    "DELETE FROM early_labels",
    """INSERT INTO early_labels
        SELECT number, time, id, label FROM past_early_labels WHERE version = :version""",
)
_PRUNE = (
    "DELETE FROM past_labels WHERE version NOT IN (SELECT number FROM versions)",
    """DELETE FROM past_early_labels
        WHERE version NOT IN (SELECT number FROM versions) OR id IN (SELECT id FROM forgotten)""",
)


def mark(database: Connection, version: int) -> None:
    _execute(database, _MARK, version)


def undo_since(database: Connection, version: int) -> None:
    _execute(database, _UNDO, version)


def note_that_forgotten_are_back(database: Connection) -> None:
    _execute(database, ("UPDATE forgotten SET is_unlearned = 0",))


def prune(database: Connection) -> None:
    _execute(database, _PRUNE)


def _execute(database: Connection, statements: tuple[str, ...], version: int = 0) -> None:
    if has_table(database, "documents"):
        for statement in (*_SCHEMA, *statements):
            database.execute(statement, {"version": version})
