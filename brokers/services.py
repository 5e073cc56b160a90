"""Stand-ins for a schema registry and an OAuth server, by their documented routes."""

import base64
import json
import secrets
import ssl
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

CLIENT = "router"
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


class Services(ThreadingHTTPServer):
    def __init__(self, tls=None):
        """`tls` names a certificate and its key."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.secret = f"http://127.0.0.1:{self.server_port}", secrets.token_hex(12)
        if tls:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.schemas, self.subjects, self.tokens = [], {}, []
        self.outage = None  # a status for every answer
        self.token_life, self.token_age = 600, 0
        self.tells_token_life = True
        self.registry = SchemaRegistryClient({"url": self.url})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def login(self):
        """Return a job's `sasl` table."""
        table = {"mechanism": "OAUTHBEARER", "token_url": f"{self.url}/token"}
        return table | {"client_id": CLIENT, "client_secret": self.secret}

    def avro(self, topic, rows):
        """Encode rows of texts as Confluent's serializer does."""
        fields = [{"name": name, "type": ["null", "string"]} for name in rows[0]]
        schema = json.dumps({"type": "record", "name": "Ticket", "fields": fields})
        serialize = AvroSerializer(self.registry, schema, conf=BY_TOPIC)
        return [serialize(row, context(topic)) for row in rows]

    def from_avro(self, messages):
        deserialize = AvroDeserializer(self.registry, conf=BY_TOPIC)
        return [deserialize(each.value(), context(each.topic())) for each in messages]

    def answer(self, method, path, body, login):
        match method, path:
            case "POST", ["token"]:
                if (
                    login
                    != f"Basic {base64.b64encode(f'{CLIENT}:{self.secret}'.encode()).decode()}"
                ):
                    return 401, {"error": "invalid_client"}
                life = {"expires_in": self.token_life} if self.tells_token_life else {}
                return 200, {"access_token": self._new_token(), **life}
            case "POST", ["subjects", subject, *versions]:
                if (schema := json.loads(body)) not in self.schemas:
                    self.schemas.append(schema)
                id_, known = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
                if versions and id_ not in known:
                    known.append(id_)
                return self._found(id_, subject=subject, version=known.index(id_) + 1)
            case "GET", ["subjects", subject, "versions", version] if subject in self.subjects:
                number = len(self.subjects[subject]) if version == "latest" else int(version)
                return self._found(
                    self.subjects[subject][number - 1], subject=subject, version=number
                )
            case "GET", ["schemas", "ids", id_] if 0 < int(id_) <= len(self.schemas):
                return self._found(int(id_))
            case "GET", ["schemas", "guids", guid]:
                return self._found(uuid.UUID(guid).int)
            case "GET", ["schemas", "types"]:
                return 200, ["AVRO", "JSON", "PROTOBUF"]
        return 404, {"error_code": 40403 if path[0] == "schemas" else 40401, "message": "Not found"}

    def _found(self, id_, **more):
        return 200, {**self.schemas[id_ - 1], "id": id_, "guid": str(uuid.UUID(int=id_)), **more}

    def _new_token(self):
        issued = int(time.time()) - 1 - self.token_age
        parts = {"alg": "none"}, {"sub": CLIENT, "iat": issued, "exp": issued + 1 + self.token_life}
        spelled = (base64.urlsafe_b64encode(json.dumps(each).encode()).decode() for each in parts)
        self.tokens.append("".join(f"{each.rstrip('=')}." for each in spelled))
        return self.tokens[-1]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = list(map(unquote, urlsplit(self.path).path.strip("/").split("/")))
        if status := self.server.outage:
            answer = {"error_code": status, "message": "away"}
        else:
            login = self.headers.get("Authorization")
            status, answer = self.server.answer(self.command, path, body, login)
        self.send_response(status)
        self.send_header("Content-Length", str(len(data := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def context(topic, headers=None):
    return SerializationContext(topic, MessageField.VALUE, headers)
