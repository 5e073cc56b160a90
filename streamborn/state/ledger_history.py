"""What it takes to bring the ledger back to how it stood at a version. It copies no text."""

from sqlite3 import Connection

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS past_labels (
        version INTEGER, number INTEGER, label BLOB, inline_label BLOB, learned_at INTEGER,
        PRIMARY KEY (version, number)
    )""",
    """CREATE TABLE IF NOT EXISTS past_early_labels (
        version INTEGER, number INTEGER, time REAL, id BLOB, label BLOB,
        PRIMARY KEY (version, number)
    )""",
    """CREATE TABLE IF NOT EXISTS past_class_names (
        version INTEGER, sequence INTEGER, label BLOB, inline_label BLOB, learned_at INTEGER,
        PRIMARY KEY (version, sequence)
    )""",
    # Only an edit of the classes changes a kept label in place.
    """CREATE TRIGGER IF NOT EXISTS note_past_class_name AFTER UPDATE OF label, learned_at ON labels
    BEGIN
        INSERT OR IGNORE INTO past_class_names
        SELECT number, old.sequence, old.label, old.inline_label, old.learned_at FROM versions
        WHERE number = (SELECT max(number) FROM versions);
    END""",
    "CREATE TABLE IF NOT EXISTS forgotten_since (version INTEGER, id BLOB)",
    # A trigger, so that it also sees what `run` changes after the newest version.
    """CREATE TRIGGER IF NOT EXISTS note_past_label AFTER UPDATE ON documents BEGIN
        INSERT OR IGNORE INTO past_labels
        SELECT number, old.number, old.label, old.inline_label, old.learned_at FROM versions
        WHERE number = (SELECT max(number) FROM versions) AND old.number <= last_document;
    END""",
)
_MARK = (
    """UPDATE versions SET last_document = (SELECT ifnull(max(number), 0) FROM documents),
        last_label = (SELECT ifnull(max(seq), 0) FROM sqlite_sequence WHERE name = 'labels')
        WHERE number = :version""",
    "DELETE FROM past_early_labels WHERE version = :version",
    "INSERT INTO past_early_labels SELECT :version, * FROM early_labels",
)
_UNDO = (
    """DELETE FROM documents WHERE is_repeatable
        AND number > (SELECT last_document FROM versions WHERE number = :version)""",
    """UPDATE labels SET (label, inline_label, learned_at) = (
            SELECT label, inline_label, learned_at FROM past_class_names AS past
            WHERE version >= :version AND past.sequence = labels.sequence ORDER BY version LIMIT 1
        ) WHERE sequence IN (SELECT sequence FROM past_class_names WHERE version >= :version)""",
    "DELETE FROM past_class_names WHERE version >= :version",
    """UPDATE documents SET (label, inline_label, learned_at) = (
            SELECT label, inline_label, learned_at FROM past_labels AS past
            WHERE version >= :version AND past.number = documents.number ORDER BY version LIMIT 1
        ) WHERE number IN (SELECT number FROM past_labels WHERE version >= :version)""",
    "DELETE FROM past_labels WHERE version >= :version",
    # The model has these again, so forgetting them is no repeat.
    """UPDATE forgotten SET is_unlearned = 0
        WHERE id IN (SELECT id FROM forgotten_since WHERE version = :version)""",
    "DELETE FROM early_labels",
    """INSERT INTO early_labels
        SELECT number, time, id, label FROM past_early_labels WHERE version = :version""",
)
# Where a rollback has taken a document back to before its kept label.
_FOLLOW_KEPT_LABELS = (
    """UPDATE documents SET (label, inline_label, learned_at) = (
            SELECT iif(superseded_by IS NULL, label, x''), inline_label,
                iif(superseded_by IS NULL, learned_at, NULL)
            FROM labels WHERE labels.number = documents.number ORDER BY sequence DESC LIMIT 1
        ) WHERE number IN (SELECT number FROM labels WHERE sequence > :after)
        OR number IN (SELECT number FROM labels WHERE superseded_by > :after)""",
    """UPDATE documents SET label = x'', learned_at = NULL
        WHERE id IN (SELECT id FROM labels WHERE sequence > :after AND number > 0)
        AND label IS NOT NULL AND number NOT IN (SELECT number FROM labels)""",
    "DELETE FROM early_labels WHERE id IN (SELECT id FROM labels WHERE sequence > :after)",
)
_PRUNE = (
    """DELETE FROM past_class_names WHERE version NOT IN (SELECT number FROM versions)
        OR sequence NOT IN (SELECT sequence FROM labels)""",
    "DELETE FROM forgotten_since WHERE version NOT IN (SELECT number FROM versions)",
    "DELETE FROM past_labels WHERE version NOT IN (SELECT number FROM versions)",
    """DELETE FROM past_early_labels
        WHERE version NOT IN (SELECT number FROM versions) OR id IN (SELECT id FROM forgotten)""",
)
# A version is cleared only if the ledger shows that the document had no label in it. It shows
# nothing about a version whose own documents have all gone, as after a rebuild.
_UNLEARN = (
    """UPDATE versions SET holds_forgotten = 1
        WHERE NOT EXISTS (SELECT 1 FROM documents WHERE id = :id)
        OR NOT EXISTS (SELECT 1 FROM documents WHERE documents.number <= last_document)
        OR EXISTS (SELECT 1 FROM labels WHERE id = :id AND sequence <= last_label)
        OR EXISTS (
            SELECT 1 FROM documents LEFT JOIN past_labels AS past
            ON past.number = documents.number AND past.version >= versions.number
            WHERE id = :id AND documents.number <= last_document
            AND (documents.label IS NOT NULL OR past.label IS NOT NULL)
        )""",
    """INSERT INTO forgotten_since
        SELECT number, :id FROM versions WHERE holds_forgotten AND :id IS NOT NULL""",
)
# What changed after a version that goes has also changed after the one before it.
_HAND_ON = (
    """UPDATE OR IGNORE past_labels
        SET version = (SELECT ifnull(max(number), 0) FROM versions WHERE number < :version)
        WHERE version = :version""",
    """UPDATE OR IGNORE past_class_names
        SET version = (SELECT ifnull(max(number), 0) FROM versions WHERE number < :version)
        WHERE version = :version""",
)


def mark(database: Connection, version: int) -> None:
    _execute(database, _MARK, version=version)


def undo_since(database: Connection, version: int) -> None:
    _execute(database, _UNDO, version=version)


def follow_kept_labels(database: Connection, after: int) -> None:
    _execute(database, _FOLLOW_KEPT_LABELS, after=after)


def note_unlearning(database: Connection, id_: bytes | None) -> None:
    _execute(database, _UNLEARN, id=id_)


def hand_on(database: Connection, version: int) -> None:
    """Give the history of a version that is being deleted to the one before it."""
    _execute(database, _HAND_ON, version=version)


def prune(database: Connection) -> None:
    _execute(database, _PRUNE)


def last_marked_document(database: Connection) -> int:
    """Numbers up to this one must not be used again."""
    query = "SELECT ifnull(max(last_document), 0) FROM versions"
    return int(database.execute(query).fetchone()[0]) if has_table(database, "versions") else 0


def has_table(database: Connection, name: str) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE name = ?"
    return database.execute(query, [name]).fetchone() is not None


def _execute(database: Connection, statements: tuple[str, ...], **values: object) -> None:
    if has_table(database, "labels") and has_table(database, "versions"):
        for statement in (*_SCHEMA, *statements):
            database.execute(statement, values)
