"""What the Kafka source and sink share: where the cluster is, and how to log in to it."""

import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from streamborn.plugins import Options, refuse_plaintext, suggest
from streamborn_connectors.kafka.logins import Sasl, Tls

_SECRET_OPTIONS = ("sasl_plain_password", "ssl_password", "proxy_url", "socks5_proxy")
_SENT_AS_IT_IS = {"PLAIN": "the password", "OAUTHBEARER": "the token"}
_DEFAULTS = {
    "client_id": "streamborn",
    "reconnect_backoff_max_ms": 1000,  # with the library's 30 s, an outage outlasts its cause
    "request_timeout_ms": 10_000,
    "metrics_enabled": False,
    "socket_options": [
        (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
        (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    ],
}
# Azure Event Hubs is slow to refuse, drops idle connections after 240 s, and takes 1,046,528 bytes.
_EVENT_HUBS = {
    "request_timeout_ms": 60_000,
    "connections_max_idle_ms": 180_000,
    "metadata_max_age_ms": 180_000,
    "max_request_size": 1_000_000,
}


def _address(server: str) -> str:
    found = re.fullmatch(r"(\[[\w:.%]+\]|[\w.-]+)(?::(\d{1,5}))?", server.strip(), re.ASCII)
    if not found or int(found[2] or 0) > 65535:
        raise ValueError('must be host:port, as in "kafka:9092"')
    return found[0]


def checked_topic(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII) or name in (".", ".."):
        raise ValueError("a topic's name has up to 249 letters, digits, dots, dashes and _")
    return name


def _as_list(setting: Any) -> Any:
    if setting == []:
        raise ValueError("must not be empty")
    return [each.strip() for each in setting.split(",")] if isinstance(setting, str) else setting


Topic = Annotated[str, AfterValidator(checked_topic)]
OneOrSeveral = BeforeValidator(_as_list)


class KafkaSettings(Options):
    """The settings that sources and sinks share."""

    _library_defaults: ClassVar[Mapping[str, Any]]
    _fixed: ClassVar[Mapping[str, Any]]
    """Options of kafka-python on which the guarantees rest."""

    bootstrap_servers: Annotated[tuple[Annotated[str, AfterValidator(_address)], ...], OneOrSeveral]
    tls: Tls | None = None
    sasl: Sasl | None = None
    allow_plaintext: bool = Field(default=False, exclude=True)
    connect_seconds: float = Field(default=10, gt=0)
    client: dict[str, Any] = Field(default_factory=dict, repr=False, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _the_registry_is_the_codecs(cls, table: Any) -> Any:
        if not (isinstance(table, dict) and "registry" in table):
            return table
        codec = table.get("codec")
        if isinstance(codec, str):
            codec = {"type": codec}
        if not isinstance(codec, dict):
            raise ValueError('a registry needs a codec: "avro", "protobuf" or "json-schema"')
        others = {key: value for key, value in table.items() if key != "registry"}
        return others | {"codec": {"registry": table["registry"], **codec}}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sasl and self.sasl.mechanism == "AWS_MSK_IAM" and not self.tls:
            raise ValueError("AWS_MSK_IAM needs tls = true")
        if not self.allow_plaintext:
            self._refuse_plaintext_secrets()
        return self

    def _refuse_plaintext_secrets(self) -> None:
        """SCRAM proves that it knows the password, and never sends it."""
        if self.sasl and (self.sasl.token_url or "").lower().startswith("http:"):
            refuse_plaintext("sasl.client_secret", str(self.sasl.token_url), "Use https://")
        protocol = self.client.get("security_protocol", self._protocol())
        mechanism = self.client.get("sasl_mechanism", self.sasl and self.sasl.mechanism)
        secret = _SENT_AS_IT_IS.get(str(mechanism).upper())
        if secret and str(protocol).upper() == "SASL_PLAINTEXT":
            for server in self.bootstrap_servers:
                refuse_plaintext(secret, server, "Set tls = true")

    def _protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")

    def token_authority(self) -> Path | None:
        """Name the private CA, which holds for the token server too."""
        return self.tls.authority(self.client) if self.tls else None

    @field_validator("tls", mode="before")
    @classmethod
    def _on_or_off(cls, tls: Any) -> Any:
        return {} if tls is True else None if tls is False else tls

    @field_validator("client")
    @classmethod
    def _check_client(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {name: cls._checked_option(name, value) for name, value in options.items()}

    @classmethod
    def _checked_option(cls, name: str, value: Any) -> Any:
        if name not in cls._library_defaults:
            hint = suggest(name, cls._library_defaults)
            hint = f"; {hint}" if hint.endswith("?") else ""
            raise ValueError(f"kafka-python has no option {name!r} here{hint}")
        if name in ("bootstrap_servers", "group_id"):
            raise ValueError(f"put {name} beside `client`, and not in it")
        if name in cls._fixed:
            if value != cls._fixed[name] and (name, value) != ("acks", "all"):
                raise ValueError(f"{name} cannot be changed, since the guarantees rest on it")
            return cls._fixed[name]
        kind = tuple[int, ...] if name == "api_version" else type(cls._library_defaults[name])
        try:  # a value from the environment is text
            is_plain = kind in (bool, int, float, str, tuple[int, ...])
            return TypeAdapter(kind).validate_python(value) if is_plain else value
        except ValidationError as error:
            raise ValueError(f"{name}: {error.errors()[0]['msg']}") from None

    def client_options(self, **defaults: Any) -> dict[str, Any]:
        """Return all that kafka-python is given."""
        options = _DEFAULTS | {
            "bootstrap_servers": list(self.bootstrap_servers),
            "bootstrap_timeout_ms": 1000 * self.connect_seconds,
            "security_protocol": self._protocol(),
        }
        if any(".servicebus." in each for each in self.bootstrap_servers):
            options |= {k: value for k, value in _EVENT_HUBS.items() if k in self._library_defaults}
        if self.tls:
            options["ssl_context"] = self.tls.context(self.client)
        options |= self.sasl.client_options(self.token_authority()) if self.sasl else {}
        return {**options, **defaults, **self.client, **self._fixed}

    def shares_a_server(self, other: "KafkaSettings") -> bool:
        return not set(self.bootstrap_servers).isdisjoint(other.bootstrap_servers)

    def where(self) -> str:
        return f"Kafka at {', '.join(self.bootstrap_servers)}"

    def without_secrets(self, text: str) -> str:
        """Make the library's or the broker's own words safe to print."""
        secrets = [self.client.get(name) for name in _SECRET_OPTIONS]
        secrets += self.sasl.secrets(self.token_authority()) if self.sasl else []
        for secret in filter(None, secrets):
            text = text.replace(str(secret), "***")
        return text
