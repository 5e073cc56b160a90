"""A job's settings."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    SecretStr,
    SerializeAsAny,
    model_validator,
)

from streamborn._errors import SettingsError
from streamborn.documents.answers import USUAL_AUDIT, Answers
from streamborn.documents.fields import Fields
from streamborn.plugins import Connectors, Reader, Sink, Source, Teacher
from streamborn.plugins.network import is_loopback, refuse_plaintext
from streamborn.plugins.options import LocalPath, Options, as_settings_error
from streamborn.plugins.registry import by_name, name_of, resolve
from streamborn.settings.job_file import expanded, read_tables, written_tables
from streamborn.settings.saved import as_written, has_moved, without_secrets
from streamborn.state.folder import StateFolder

_Source = Annotated[SerializeAsAny[Source], by_name(Source)]
_Sink = Annotated[SerializeAsAny[Sink], by_name(Sink)]


def _file_if_a_path(setting: Any) -> Any:
    return {"type": "file", "path": setting} if isinstance(setting, str) else setting


class Learning(Options):
    """The `[learning]` table."""

    follow: LocalPath | None = None
    start_from: LocalPath | None = None
    skip_learned: bool = False
    enabled: bool = True
    dedupe: bool = False
    prefer_answers: bool = False
    keep_documents: int = Field(default=1_000_000, ge=1, le=2**62)
    keep_days: float = Field(default=30, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _a_follower_only_predicts(cls, table: Any) -> Any:
        if not (isinstance(table, dict) and "follow" in table):
            return table
        if table.get("enabled") or "start_from" in table:
            raise ValueError("with `follow` a job only predicts: leave out enabled and start_from")
        return table | {"enabled": False}


class Retraining(Options):
    """The `[retrain]` table."""

    validation: Annotated[_Source, BeforeValidator(_file_if_a_path)] | None = None
    max_drop: float = Field(default=0.01, ge=0, le=1)
    keep_versions: int = Field(default=10, ge=1, le=2**31)
    workers: int | None = Field(default=None, ge=1, le=4096)
    scheduler: str | None = None
    allow_plaintext: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.workers and self.scheduler:
            raise ValueError("set either workers, for a local cluster, or scheduler")
        if self.scheduler is not None and not re.fullmatch(r"(tcp|tls)://\S+:\d+", self.scheduler):
            raise ValueError('scheduler must be an address such as "tcp://dask:8786"')
        if "max_drop" in self.model_fields_set and not self.validation:
            raise ValueError("max_drop needs a validation file to be measured on")
        return self

    def has_cluster(self) -> bool:
        return bool(self.workers or self.scheduler)


class StateSettings(Options):
    """The `[state]` table."""

    path: LocalPath
    checkpoint_seconds: float = Field(default=30, gt=0)
    checkpoint_documents: int = Field(default=100_000, ge=1)
    replicas: bool = False


class MetricsSettings(Options):
    """The `[metrics]` table."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=9464, ge=0, le=65535)
    stuck_seconds: float = Field(default=60, ge=1)


class HttpSettings(Options):
    """The `[http]` table."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8080, ge=0, le=65535)
    token: SecretStr | None = None
    max_body_bytes: int = Field(default=4 << 20, ge=1)
    max_waiting: int = Field(default=20_000, ge=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.token is None and not is_loopback(self.host):
            raise ValueError(f"other machines can reach {self.host}, so it needs a token")
        if self.token is not None and not re.fullmatch("[!-~]+", self.token.get_secret_value()):
            raise ValueError("the token must not be empty, and only of ASCII with no spaces")
        return self


def _has_secret(setting: Any) -> bool:
    if isinstance(setting, BaseModel | dict):
        return any(
            ("password" in name and value) or _has_secret(value)
            for name, value in dict(setting).items()
        )
    return isinstance(setting, SecretStr)


class NoSource(Source, Reader):
    """Stands in for the source of a job that has only `[http]`. It ends at once."""

    def open(self, position: Any) -> Reader:
        return self

    def read(self, limit: int, timeout: float) -> None:
        return None

    def position(self) -> None:
        return None


class Job(Options):
    """A job file. Its paths are relative to its folder, which commands change to."""

    source: _Source
    state: StateSettings
    fields: Fields = Field(default_factory=Fields)
    # Checked once its type is known, which may come from the model in `learning.start_from`.
    model: dict[str, Any] = Field(default_factory=dict)
    learning: Learning = Field(default_factory=Learning)
    sink: _Sink = Field(default_factory=lambda: resolve(Sink, "stdout"))
    rejects: _Sink | None = None
    unsure: _Sink | None = None
    labels: _Source | None = None
    teacher: Annotated[SerializeAsAny[Teacher], by_name(Teacher)] | None = None
    answers: Answers = Field(default_factory=Answers)
    metrics: MetricsSettings | None = None
    http: HttpSettings | None = None
    retrain: Retraining = Field(default_factory=Retraining)
    _written: dict[str, Any] = PrivateAttr(default_factory=dict)  # with its variables
    _is_copy: bool = PrivateAttr(default=False)

    @model_validator(mode="before")
    @classmethod
    def _http_needs_no_source(cls, tables: Any) -> Any:
        return (
            {"source": NoSource(), **tables}
            if isinstance(tables, dict) and "http" in tables
            else tables
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.learning.follow == self.state.path:
            raise ValueError("learning.follow names another job's state folder, not this one's")
        if self.teacher and (self.state.replicas or not self.learning.enabled):
            raise ValueError("[teacher] needs a job that learns, and that has no replicas")
        if self.state.replicas and self.keeps_documents():
            raise ValueError("replicas keep no documents: leave out [labels], dedupe and keep_*")
        if self.unsure and not (
            self.answers.may_abstain or self.answers.audit or self.answers.unknown or self.teacher
        ):
            raise ValueError(
                "[unsure] gets nothing unless a threshold is set, such as answers.target_precision"
            )
        if self.http and self.unsure and "*" in self.fields.keep:
            raise ValueError("callers could give [unsure] any field: list those in fields.keep")
        if self.unsure and self.unsure in (self.sink, self.rejects):
            raise ValueError("[unsure] needs a sink of its own")
        return self

    def check_source_may_travel(self) -> None:
        """Dask's workers get the source's settings when they read it themselves."""
        address = self.retrain.scheduler or ""
        is_plain = address.startswith("tcp://") and not self.retrain.allow_plaintext
        if is_plain and _has_secret(self.source):
            try:
                refuse_plaintext("the login of [source]", address, "Use tls://")
            except ValueError as error:
                raise SettingsError(f"retrain: {error}") from None

    def tables_to_save(self) -> dict[str, Any]:
        return dict(without_secrets(self._written, self))

    def with_model(self, settings: dict[str, Any]) -> Self:
        job = self.model_copy(update={"model": settings})
        job._written = self._written | {"model": as_written(settings)}
        return job

    def is_copy(self) -> bool:
        """Tell whether it was read from a copy of a state folder. Its sinks may be in use."""
        return self._is_copy

    def has_source(self) -> bool:
        return not isinstance(self.source, NoSource) or self.labels is not None

    def sources(self) -> dict[str, Source]:
        return {"source": self.source} | ({"labels": self.labels} if self.labels else {})

    def sinks(self) -> dict[str, Sink]:
        """List the sinks by role. Rejects that share the predictions' sink are not listed."""
        rejects = None if self.rejects == self.sink else self.rejects
        roles = {"sink": self.sink, "rejects": rejects, "unsure": self.unsure}
        return {role: sink for role, sink in roles.items() if sink}

    def connectors(self) -> Connectors:
        sinks = self.sinks() | ({"rejects": self.rejects} if self.rejects else {})
        return Connectors(self.sources(), sinks, self.state.replicas, bool(self.http))

    def rejects_role(self) -> str | None:
        if self.rejects is None:
            return None
        return "sink" if self.rejects == self.sink else "rejects"

    def expects_inline_labels(self) -> bool:
        return self.learning.enabled and not (self.labels or self.http or self.teacher)

    def retention_is_promised(self) -> bool:
        """Tell whether the user has set `keep_days`, which then holds for kept labels too."""
        return "keep_days" in self.learning.model_fields_set

    def keeps_documents(self) -> bool:
        limits = {"keep_documents", "keep_days"} & self.learning.model_fields_set
        gets_labels = self.labels or self.teacher or self._takes_labels_over_http()
        return bool(gets_labels or self.learning.dedupe or limits)

    def _takes_labels_over_http(self) -> bool:
        return bool(self.http and self.learning.enabled and not self.state.replicas)

    def _with_audit(self) -> Answers:
        """It is on wherever people can be asked: through `[unsure]`, or on the review page."""
        answers = self.answers.reviewed() if self.unsure else self.answers
        if answers.audit is None and (self.unsure or self._takes_labels_over_http()):
            return answers.model_copy(update={"audit": USUAL_AUDIT})
        return answers

    def with_defaults(self, taught: Fields | None) -> Self:
        """Fill in a model's fields, and tell the sources, which find a table's header by them."""
        fields = self.fields.with_defaults(taught)
        sources = {role: fields.prepared(each) for role, each in self.sources().items()}
        model = self.fields.model_settings(self.model)
        answers = self._with_audit().with_teacher() if self.teacher else self._with_audit()
        settled = {"fields": fields, "model": model, "answers": answers}
        return self.model_copy(update=settled | sources)


def position_key(role: str, connector: Source | Sink) -> str:
    """A position means something only to the plugin that gave it."""
    return f"{role}.{name_of(connector)}"


def read_job(path: Path, serves: bool = True) -> Job:
    """Read a job file or a state folder. Unless the job `serves`, it needs no token or key."""
    written = written_tables(path)
    needed = written if serves or "http" not in written else written | {"http": {}}
    if not serves and isinstance(written.get("teacher"), dict):
        keyless = {name: each for name, each in written["teacher"].items() if name != "api_key"}
        needed = needed | {"teacher": keyless}
    job = _checked(expanded(needed), written)
    job._is_copy = path.is_dir() and has_moved(StateFolder(path))
    return job


def job_from(tables: dict[str, Any]) -> Job:
    return _checked(tables, as_written(tables))


def _checked(tables: dict[str, Any], written: dict[str, Any]) -> Job:
    with as_settings_error():
        job = Job.model_validate(tables)
    job._written = written
    return job.with_defaults(None)


def read_state_settings(path: Path) -> StateSettings:
    """Read only `[state]`, so that a command needs none of the connectors' secrets."""
    with as_settings_error("state"):
        return StateSettings.model_validate(read_tables(path, only="state").get("state", {}))
