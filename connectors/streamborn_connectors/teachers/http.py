"""The teacher `http`: the user's own classifier."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from streamborn.plugins import Ask, Question, Reply, TeacherFailed, read_json
from streamborn_connectors.teachers.remote import RemoteTeacher, names_in

if TYPE_CHECKING:
    import httpx2


class HttpTeacher(RemoteTeacher):
    """Posts `{"id", "text", "classes"}` for one document, and expects `{"label"}`."""

    @contextmanager
    def open(self) -> Iterator[Ask]:
        with self.client() as client:
            yield partial(self._ask, client)

    def _ask(self, client: "httpx2.Client", question: Question) -> Reply:
        import httpx2

        body = {"id": question.id, "text": question.text, "classes": list(question.classes)}
        if question.columns:
            body["columns"] = list(question.columns)
        headers = {"Content-Type": "application/json"}
        try:
            response = client.post(self.url, content=json.dumps(body), headers=headers)
        except httpx2.RequestError as error:
            raise self.failure_to_reach(error) from None
        if not response.is_success:
            raise self.failure_of(response)
        try:
            return Reply(names_in(read_json(response.text)))
        except ValueError:
            raise TeacherFailed("its reply is not JSON, so check its url") from None
