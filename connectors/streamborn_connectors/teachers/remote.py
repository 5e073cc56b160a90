"""What both teachers share: the address, the key, and what a failed call means."""

import logging
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, Self

from pydantic import SecretStr, model_validator

from streamborn.plugins import (
    QuestionRefused,
    Teacher,
    TeacherBusy,
    TeacherFailed,
    is_this_machine,
    refuse_plaintext,
    require,
)
from streamborn_connectors.urls import Url

if TYPE_CHECKING:
    import httpx2

_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
_OF_THE_QUESTION = (400, 413, 422)
_LONGEST_DETAIL = 300


class RemoteTeacher(Teacher):
    """It has no default address, and follows no redirect, so a text goes only to `url`."""

    url: Url
    api_key: SecretStr | None = None
    allow_plaintext: bool = False

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if self.api_key and not re.fullmatch("[!-~]+", self.api_key.get_secret_value()):
            raise ValueError("api_key must be only of ASCII, with no spaces")
        if self.api_key and self.url.lower().startswith("http:") and not self.allow_plaintext:
            refuse_plaintext("the api_key", self.url.partition("?")[0], "Use https://")
        return self

    def client(self) -> "httpx2.Client":
        require("httpx2", "teacher", "a teacher")
        import httpx2

        logging.getLogger("httpx2").setLevel(logging.WARNING)  # or it logs each call
        return httpx2.Client(
            timeout=self.timeout_seconds,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            trust_env=not is_this_machine(self.url),
            event_hooks={"request": [self._set_headers]},
        )

    def _set_headers(self, request: "httpx2.Request") -> None:
        """A client library adds headers from the environment, which are meant for its vendor."""
        for name in set(request.headers) - set(_HEADERS):
            del request.headers[name]
        if self.api_key:
            request.headers["Authorization"] = f"Bearer {self.api_key.get_secret_value()}"

    def failure_of(self, response: "httpx2.Response") -> TeacherFailed:
        status = response.status_code
        message = f"it answered with the status {status}"
        detail = response.text
        if self.api_key:
            detail = detail.replace(self.api_key.get_secret_value(), "...")
        detail = detail[:_LONGEST_DETAIL]
        if status in (401, 403):  # some servers quote a part of the key
            return TeacherFailed(f"{message}, so check its api_key")
        if status in (408, 429) or status >= 500:
            seconds = _seconds_until(response.headers.get("Retry-After", ""))
            return TeacherBusy(message, detail, seconds)
        if status in _OF_THE_QUESTION:
            return QuestionRefused(message, detail)
        return TeacherFailed(f"{message}, so check its url and other settings", detail)

    def failure_to_reach(self, error: BaseException | None) -> TeacherFailed:
        """A call that timed out may have been paid for, so it is not made again."""
        import httpx2

        if isinstance(error, httpx2.ReadTimeout):
            return TeacherFailed(f"it gave no reply in {self.timeout_seconds:g} s")
        return TeacherBusy(f"it cannot be reached ({type(error).__name__})")


def names_in(answer: Any) -> list[str]:
    """Read `{"label": ...}` or `{"labels": [...]}`. Anything else names no class."""
    if not isinstance(answer, dict):
        return []
    label = answer.get("label", answer.get("labels"))
    names = label if isinstance(label, list) else [label]
    return [str(each) for each in names if type(each) in (str, int)]


def _seconds_until(retry_after: str) -> float:
    """The header holds either seconds or a date."""
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
