"""A schema registry, and which of its failures mean waiting."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr, model_validator

from streamborn.plugins import Options, SettingsError, TryAgain, refuse_plaintext, require
from streamborn_connectors.urls import Url

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
_TIMEOUT_SECONDS = 5
_VERDICTS = (400, 404, 409, 422)  # on what it was asked for or given


class Registry(Options):
    """The `registry` table."""

    url: Url
    username: str | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    allow_plaintext: bool = Field(default=False, exclude=True)

    @model_validator(mode="after")
    def _check(self) -> "Registry":
        for module in ("confluent_kafka", "fastavro", "jsonschema"):
            require(module, "schemas", "a schema registry")
        if self.password and self.url.lower().startswith("http:") and not self.allow_plaintext:
            refuse_plaintext("the password", self.url, "Use https://")
        return self


class _Client:
    """Confluent's client. Unless the registry itself says no, a failure is a `TryAgain`."""

    def __init__(self, registry: Registry) -> None:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        self._url = registry.url
        self._password = registry.password
        files = {
            "ca": registry.ca_file,
            "certificate": registry.cert_file,
            "key": registry.key_file,
        }
        options = {f"ssl.{k}.location": str(path.expanduser()) for k, path in files.items() if path}
        if registry.username and registry.password:
            login = f"{registry.username}:{registry.password.get_secret_value()}"
            options["basic.auth.user.info"] = login
        waits = {"timeout": _TIMEOUT_SECONDS, "max.retries": 0, "cache.latest.ttl.sec": 300}
        try:
            self._client = SchemaRegistryClient({"url": registry.url, **options, **waits})
        except OSError as error:
            raise SettingsError(f"cannot use the registry's certificates: {error}") from None

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        return partial(self._call, found) if callable(found) else found

    def _call(self, method: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except Exception as error:
            cause = str(error) or type(error).__name__
            cause = (
                cause.replace(self._password.get_secret_value(), "***") if self._password else cause
            )
            if (arguments or options) and getattr(error, "http_status_code", None) in _VERDICTS:
                self.get_schema_types()  # which fails if the answer was some proxy's
                raise LookupError(f"the registry says: {cause:.200}") from None
            raise TryAgain(f"cannot use the registry at {self._url}: {cause:.200}") from None


client_of = cache(_Client)
