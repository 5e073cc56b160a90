"""The limit on one record, which every source shares."""

from typing import Annotated

from pydantic import Field

from streamborn.plugins import Message

MaxRecordBytes = Annotated[int, Field(default=16 << 20, ge=16, le=1 << 30)]

_KEPT_BYTES = 1024


def too_long(start: bytes, origin: str, limit: int, hint: str = "") -> Message:
    reason = f"longer than max_record_bytes ({limit:,}); raw is only its start{hint}"
    return Message(start[:_KEPT_BYTES], origin, error=reason)
