"""The `tls` and `sasl` tables."""

import base64
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from http.client import HTTPException
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import Field, SecretStr, model_validator

from streamborn.plugins import Options, SettingsError, StreambornError, TryAgain, read_json, require
from streamborn_connectors.urls import Url

_TOKEN_SECONDS = 5  # for an answer
_RENEW_AFTER = 0.75  # of a token's life
_UNKNOWN_LIFE = 2  # seconds; a token that may expire at any time serves one round of connections
_NEEDS = {"OAUTHBEARER": ("token_url", "client_id", "client_secret"), "AWS_MSK_IAM": ()}
_UNSAVED = Field(default=None, exclude=True)


class Tls(Options):
    """The `tls` table."""

    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    key_password: SecretStr | None = None

    def authority(self, client: Mapping[str, Any]) -> Path | None:
        return _file(self.ca_file or client.get("ssl_cafile"))

    def context(self, client: Mapping[str, Any]) -> ssl.SSLContext:
        """The library ignores its `ssl_*` options once it has a context, so they go into that."""
        ca = self.authority(client)
        cert = _file(self.cert_file or client.get("ssl_certfile"))
        key = _file(self.key_file or client.get("ssl_keyfile"))
        setting = "tls.ca_file"
        try:
            context = ssl.create_default_context(cafile=ca)
            if ca:  # a private CA seldom has the extensions on which Python 3.13 insists
                context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if cert:
                setting = "tls.cert_file, key_file or key_password"
                password = self.key_password and self.key_password.get_secret_value()
                # Given no password at all, OpenSSL would wait for one on the terminal.
                context.load_cert_chain(cert, key, password or client.get("ssl_password", ""))
            setting = "client.ssl_crlfile or ssl_ciphers"
            revoked = client.get("ssl_crlfile")
            if revoked:
                context.load_verify_locations(revoked)
                context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
            ciphers = client.get("ssl_ciphers")
            if ciphers:
                context.set_ciphers(ciphers)
        except OSError as error:
            raise SettingsError(f"cannot use {setting}: {error.strerror or error}") from None
        context.check_hostname = client.get("ssl_check_hostname", True)
        return context


def _file(setting: Path | str | None) -> Path | None:
    return Path(setting).expanduser() if setting else None


class Sasl(Options):
    """The `sasl` table."""

    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]
    username: str | None = None
    password: SecretStr | None = None
    token_url: Annotated[Url | None, _UNSAVED]
    client_id: Annotated[str | None, _UNSAVED]
    client_secret: Annotated[SecretStr | None, _UNSAVED]
    scope: Annotated[str | None, _UNSAVED]
    audience: Annotated[str | None, _UNSAVED]
    extensions: dict[str, str] = Field(default_factory=dict, exclude=True)

    @model_validator(mode="after")
    def _check(self) -> "Sasl":
        needed = _NEEDS.get(self.mechanism, ("username", "password"))
        missing = [name for name in needed if getattr(self, name) is None]
        if missing:
            raise ValueError(f"{self.mechanism} needs {' and '.join(missing)}")
        allowed = ("scope", "audience", "extensions") if self.token_url else ()
        others = self.model_fields_set - {"mechanism", *needed, *allowed}
        if others:
            raise ValueError(f"{self.mechanism} takes no {min(others)}")
        return self

    def client_options(self, ca: Path | None) -> dict[str, Any]:
        options: dict[str, Any] = {"sasl_mechanism": self.mechanism}
        if self.password:
            options["sasl_plain_username"] = self.username
            options["sasl_plain_password"] = self.password.get_secret_value()
        if self.token_url:
            options["sasl_oauth_token_provider"] = self._tokens(ca)
        return options

    def prepare(self, ca: Path | None) -> None:
        """Fail here if there is nothing to log in with. The library would hide the cause."""
        if self.token_url:
            self._tokens(ca).token()
        if self.mechanism == "AWS_MSK_IAM":
            require("botocore", "aws", "AWS_MSK_IAM")
            from botocore.session import Session

            session = Session()
            if not session.get_config_variable("region"):
                raise SettingsError("AWS_MSK_IAM needs a region: set AWS_DEFAULT_REGION")
            if not session.get_credentials():
                raise TryAgain("AWS_MSK_IAM finds no credentials, such as AWS_ACCESS_KEY_ID")

    def secrets(self, ca: Path | None) -> list[str]:
        given = [each.get_secret_value() for each in (self.password, self.client_secret) if each]
        return given + ([self._tokens(ca).last] if self.token_url else [])

    def _tokens(self, ca: Path | None) -> "_Tokens":
        assert self.client_secret is not None
        login = ":".join(
            map(quote_plus, [str(self.client_id), self.client_secret.get_secret_value()])
        )
        form = {"grant_type": "client_credentials", "scope": self.scope, "audience": self.audience}
        body = urlencode({name: value for name, value in form.items() if value})
        return _shared_tokens(self.token_url, login, body, tuple(self.extensions.items()), ca)


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Gets tokens by OAuth's client credentials grant. All connections share the newest."""

    def __init__(self, url: str, login: str, body: str, extensions: Any, ca: Path | None) -> None:
        self._url = url
        self._login = login
        self._body = body
        self._extensions = dict(extensions)
        self._lock = threading.Lock()
        self.last = ""
        self._renew_at = self._expires_at = 0.0
        self._context = ssl.create_default_context()
        if ca:  # beside the system's, since the token server may be a public one
            self._context.load_verify_locations(ca)
            self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def token(self) -> str:
        with self._lock:
            now = time.time()
            if now >= self._renew_at:
                with suppress(*[TryAgain] if now + _TOKEN_SECONDS < self._expires_at else []):
                    self.last, life = self._fetch()
                    self._renew_at = now + _RENEW_AFTER * life
                    self._expires_at = now + life
            return self.last

    def _fetch(self) -> tuple[str, float]:
        request = Request(self._url, self._body.encode(), {"Accept": "application/json"})
        login = base64.b64encode(self._login.encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {login}")
        try:
            with urlopen(request, timeout=_TOKEN_SECONDS, context=self._context) as response:
                answer = read_json(response.read())
            return str(answer["access_token"]), float(answer.get("expires_in") or _UNKNOWN_LIFE)
        except HTTPError as error:
            error.close()
            if error.code >= 500 or error.code in (408, 429):
                raise TryAgain(f"{self._url} answers with the status {error.code}") from None
            raise StreambornError(
                f"authentication failed: {self._url} refused the client_id, its secret or the "
                f"scope, with the status {error.code}"
            ) from None
        except (OSError, HTTPException) as error:
            raise TryAgain(f"cannot reach {self._url}: {getattr(error, 'reason', error)}") from None
        except (ValueError, LookupError, TypeError):
            raise TryAgain(f"the answer of {self._url} holds no access token") from None


_shared_tokens = cache(_Tokens)
