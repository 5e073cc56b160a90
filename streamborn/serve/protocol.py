"""uvicorn's protocol on its compiled parser, with two things that its slower one would do."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LONGEST_HEAD = 64 << 10  # bytes


class HttpProtocol(HttpToolsProtocol):
    """It limits the size of a head, and reads the body of a request that offers an upgrade.

    Java's client offers one with every request, and the parser would stop at the end of its head.
    """

    _head_bytes = 0  # since a head or a part of a body was last read

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
            return
        if self._head_bytes > _LONGEST_HEAD:
            self.send_400_response("The request's head is too large.")

    def _parse(self, data: bytes) -> None:
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _head_without_upgrade(self) -> bytes:
        headers = [name + b": " + value for name, value in self.headers if name != b"upgrade"]
        if len(headers) == len(self.headers):
            raise httptools.HttpParserError("CONNECT is not served")
        first_line = b" ".join([self.parser.get_method(), self.url, b"HTTP/1.1"])
        return b"\r\n".join([first_line, *headers, b"", b""])

    def _should_upgrade(self) -> bool:
        """Then uvicorn starts no request for that head, which is about to be parsed again."""
        return True

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)
