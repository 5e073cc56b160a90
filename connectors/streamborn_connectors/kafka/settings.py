"""What the Kafka source and sink share: where the cluster is, and how to log in to it."""

import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from streamborn.plugins import Options, SettingsError, suggest

_SECRET_OPTIONS = ("sasl_plain_password", "ssl_password", "proxy_url", "socks5_proxy")
_DEFAULTS = {
    "client_id": "streamborn",
    "reconnect_backoff_max_ms": 1000,  # with the library's 30 s, an outage outlasts its cause
    "request_timeout_ms": 10_000,
    "metrics_enabled": False,
}


def _address(server: str) -> str:
    found = re.fullmatch(r"(\[[\w:.%]+\]|[\w.-]+)(?::(\d{1,5}))?", server.strip(), re.ASCII)
    if not found or int(found[2] or 0) > 65535:
        raise ValueError('must be host:port, as in "kafka:9092"')
    return found[0]


def _topic(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII) or name in (".", ".."):
        raise ValueError("a topic's name has up to 249 letters, digits, dots, dashes and _")
    return name


def _as_list(setting: Any) -> Any:
    if setting == []:
        raise ValueError("must not be empty")
    return [each.strip() for each in setting.split(",")] if isinstance(setting, str) else setting


Topic = Annotated[str, AfterValidator(_topic)]
OneOrSeveral = BeforeValidator(_as_list)


class Sasl(Options):
    """The `sasl` table."""

    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    username: str
    password: SecretStr


class Tls(Options):
    """The `tls` table."""

    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    key_password: SecretStr | None = None

    def context(self) -> ssl.SSLContext:
        setting = "ca_file"
        try:
            context = ssl.create_default_context(cafile=self.ca_file and self.ca_file.expanduser())
            if self.cert_file:
                setting = "cert_file, key_file or key_password"
                key = self.key_file and self.key_file.expanduser()
                # Given no password at all, OpenSSL would wait for one on the terminal.
                password = self.key_password.get_secret_value() if self.key_password else ""
                context.load_cert_chain(self.cert_file.expanduser(), key, password)
        except OSError as error:
            raise SettingsError(f"cannot use tls.{setting}: {error.strerror}") from None
        return context


class KafkaSettings(Options):
    """The settings that sources and sinks share."""

    _library_defaults: ClassVar[Mapping[str, Any]]
    _fixed: ClassVar[Mapping[str, Any]]
    """Options of kafka-python on which the guarantees rest."""

    bootstrap_servers: Annotated[tuple[Annotated[str, AfterValidator(_address)], ...], OneOrSeveral]
    tls: Tls | None = None
    sasl: Sasl | None = None
    connect_seconds: float = Field(default=10, gt=0)
    client: dict[str, Any] = Field(default_factory=dict, repr=False, exclude=True)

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
        protocol = ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")
        options = _DEFAULTS | {
            "bootstrap_servers": list(self.bootstrap_servers),
            "bootstrap_timeout_ms": 1000 * self.connect_seconds,
            "security_protocol": protocol,
        }
        if self.tls:
            options["ssl_context"] = self.tls.context()
        if self.sasl:
            options["sasl_mechanism"] = self.sasl.mechanism
            options["sasl_plain_username"] = self.sasl.username
            options["sasl_plain_password"] = self.sasl.password.get_secret_value()
        return {**options, **defaults, **self.client, **self._fixed}

    def where(self) -> str:
        return f"Kafka at {', '.join(self.bootstrap_servers)}"

    def without_secrets(self, text: str) -> str:
        """Make the library's or the broker's own words safe to print."""
        secrets = [self.client.get(name) for name in _SECRET_OPTIONS]
        secrets.append(self.sasl and self.sasl.password.get_secret_value())
        for secret in filter(None, secrets):
            text = text.replace(str(secret), "***")
        return text
