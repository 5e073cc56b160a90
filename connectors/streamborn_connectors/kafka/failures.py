"""Which failures pass by themselves, and how each is put into words."""

from kafka import errors

from streamborn.plugins import StreambornError, TryAgain
from streamborn_connectors.kafka.settings import KafkaSettings

_CAUSES = {
    "ECONNREFUSED": "the connection was refused. Is the broker running there?",
    "No node_id": "no broker answers",
    "DNS Resolution failure": "the host's name is unknown",
    "CERTIFICATE_VERIFY_FAILED": "{error}. Check tls.ca_file, and the host's name",
    "TLS handshake": "the TLS handshake got no answer",
    "Handshake failed": "{error}. Does this port use TLS?",
    "socket disconnected": "it closed the connection. If that persists, check tls and sasl",
    "frame length": "its answer makes no sense. Does this port need tls, or is it not Kafka's?",
}


class MissingTopic(StreambornError):
    """It stops a job from starting. A running job waits for the topic to come back."""


_PASSING = (
    MissingTopic,
    TryAgain,
    errors.RetriableError,
    errors.UnknownBrokerIdError,
    errors.UnknownError,
)


def may_pass(error: Exception) -> bool:
    return isinstance(error, _PASSING)


def explain(error: Exception, settings: KafkaSettings) -> str:
    where = settings.where()
    if isinstance(error, StreambornError):
        return str(error)
    detail = settings.without_secrets(" ".join(map(str, error.args)) or type(error).__name__)
    if isinstance(error, errors.SaslAuthenticationFailedError):
        has_password = not settings.sasl or settings.sasl.password
        login = "the user name or the password" if has_password else "the token"
        return f"authentication failed: {where} refused {login} ({detail:.300})"
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return f"authentication failed: {where} does not offer this SASL mechanism"
    if isinstance(error, errors.UnknownBrokerIdError):
        return f"cannot reach {where}: the leader of a partition is away"
    if isinstance(error, errors.IllegalSaslStateError):
        return f"{where} does not use SASL on this port"
    if isinstance(error, errors.AuthorizationError):
        return f"{where} does not allow this user access to {detail}"
    for sign, cause in _CAUSES.items():
        if sign in detail:
            return f"cannot reach {where}: {cause.format(error=detail)}"
    if may_pass(error):
        return f"cannot reach {where}: {detail}"
    return f"cannot use {where}: {type(error).__name__}: {detail}"
