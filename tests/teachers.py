"""A teacher's server for tests and benchmarks. It speaks both protocols, on 127.0.0.1."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    """A response other than a label."""

    status: int
    body: str = "{}"
    headers: tuple = ()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_chat = self.path == "/v1/chat/completions"
        text = (json.loads(body["messages"][-1]["content"]) if is_chat else body)["text"]
        with server.lock:
            server.calls.append((text, body, self.headers))
            server.under_way += 1
            server.most_at_once = max(server.most_at_once, server.under_way)
        reply = server.answer(text)
        with server.lock:
            server.under_way -= 1
        if not isinstance(reply, Raw):
            content = json.dumps({"labels" if isinstance(reply, list) else "label": reply})
            reply = Raw(200, completion(content) if is_chat else content)
        self.send_response(reply.status)
        for name, value in [*reply.headers, ("Content-Length", len(reply.body.encode()))]:
            self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply.body.encode())

    def log_message(self, *arguments):
        pass


def completion(content):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}}
    return json.dumps({"choices": [choice], "usage": {"total_tokens": 30}})


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.calls, self.lock = answer, [], threading.Lock()
        self.under_way = self.most_at_once = 0

    def handle_error(self, request, client_address):
        """A job that has given up or was killed leaves broken connections."""

    def table(self, type_="http", **options):
        url = f"http://127.0.0.1:{self.server_port}/v1"
        return {"type": type_, "url": url} | ({"model": "m"} if type_ == "openai" else {}) | options

    def texts(self):
        return [text for text, _, _ in self.calls]


@contextmanager
def teacher_server(answer):
    with Server(answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
