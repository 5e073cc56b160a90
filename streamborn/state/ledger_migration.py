"""Brings a ledger of format 3 or older to format 4, which has the kept labels."""

from sqlite3 import Connection

from msgspec.structs import replace

from streamborn.state import ledger_history
from streamborn.state.checkpoint import Checkpoint
from streamborn.state.ledger_history import has_table
from streamborn.state.ledger_rows import SCHEMA

_LOOKS_LIKE_AN_ORIGIN = "CAST(id AS TEXT) GLOB '*.*:[0-9]*'"
_KEEP = """INSERT INTO labels
    SELECT NULL, NULL, 0, NULL, time, 0, :place, * FROM documents
    WHERE label IS NOT x'' AND (
        (:is_piped AND label IS NOT NULL)
        OR (:has_http AND label IS NOT inline_label)
        OR (label IS NULL AND inline_label IS NOT NULL)
    )
    ORDER BY learned_at, number"""
_KEEP_EARLY = """INSERT INTO labels
    SELECT NULL, NULL, 0, NULL, time, 0, :place, 0, time, id, label, NULL, NULL, NULL, 0, NULL,
        x'', 0, 1
    FROM early_labels ORDER BY number"""
_MARK_VERSIONS = """UPDATE versions SET last_label = (
    SELECT ifnull(max(sequence), 0) FROM labels
    WHERE learned_at < json_extract(versions.checkpoint, '$[2]')
)"""


def is_outdated(database: Connection) -> bool:
    return has_table(database, "documents") and not has_table(database, "labels")


def migrate(database: Connection, last: Checkpoint) -> Checkpoint:
    """The old formats did not say which labels came over HTTP, so keep all that may have."""
    positions = last.source_positions()
    is_piped = any(key.startswith("source.") for key, at in positions.items() if at is None)
    has_http = last.http_labels > 0 or None in positions.values()
    is_repeatable = int(not has_http)
    database.execute(
        f"ALTER TABLE documents ADD COLUMN is_repeatable INTEGER NOT NULL DEFAULT {is_repeatable}"
    )
    database.execute("ALTER TABLE documents ADD COLUMN has_id INTEGER NOT NULL DEFAULT 1")
    database.execute("DROP TRIGGER IF EXISTS note_past_label")  # `prune` makes it anew
    database.execute(f"UPDATE documents SET has_id = 0 WHERE {_LOOKS_LIKE_AN_ORIGIN}")
    for statement in SCHEMA:
        database.execute(statement)
    tally = last.tally()
    values = {"place": tally.documents, "is_piped": is_piped, "has_http": has_http}
    database.execute(_KEEP, values)
    if has_http:
        database.execute(_KEEP_EARLY, values)
        database.execute("DELETE FROM early_labels")
    database.execute(_MARK_VERSIONS)
    ledger_history.prune(database)

    [kept] = database.execute("SELECT count(label) FROM labels").fetchone()
    first, count = database.execute("SELECT min(number), count(*) FROM documents").fetchone()
    [forgotten] = database.execute("SELECT count(*) FROM forgotten").fetchone()
    has_expired = not count or first > forgotten + 1
    unrepeatable = last.http_labels
    if is_piped:
        unrepeatable = last.learned
        tally = replace(tally, inline_labels=0)
    expired = max(unrepeatable - kept - forgotten, 0) if has_expired else 0
    return replace(last, read=tally, http_labels=expired)
