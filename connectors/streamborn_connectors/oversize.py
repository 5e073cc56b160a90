"""The limit on one record, which every source shares."""

from typing import Annotated, cast

from pydantic import Field

from streamborn.plugins import Message

MaxRecordBytes = Annotated[int, Field(default=16 << 20, ge=16, le=1 << 30)]

_KEPT_BYTES = 1024


def too_long(message: Message, limit: int, hint: str = "") -> Message:
    """Make a reject of a message, with only the start of its bytes."""
    start = cast(bytes, message.payload)[:_KEPT_BYTES]
    reason = f"longer than max_record_bytes ({limit:,}); raw is only its start{hint}"
    return message._replace(payload=start, error=reason)
