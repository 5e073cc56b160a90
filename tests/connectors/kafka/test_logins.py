"""OAuth, AWS's IAM, Event Hubs and the corners of TLS."""

import json
import ssl
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaConsumer
from kafka.net.sasl import get_sasl_mechanism

from brokers.proxy import Proxy
from brokers.services import Services
from streamborn.plugins import Codec, Sink, Source, StreambornError
from streamborn.plugins.registry import resolve
from streamborn_connectors.kafka import logins, patches
from streamborn_connectors.kafka.source.bookmark import Bookmark
from streamborn_connectors.kafka.source.fetcher import Fetcher
from tests.command_line import cli
from tests.connectors.kafka.support import deliver, reading, values
from tests.connectors.kafka.test_access import failure, secured
from tests.support import eventually, toml


def with_oauth(apache, services, **changes):
    return secured(apache, apache.topic(), "SASL_SSL") | {"sasl": services.login() | changes}


def test_one_token_serves_all_connections_until_it_is_old(apache, services, monkeypatch):
    deliver(settings := with_oauth(apache, services), [{"id": "a"}])
    with reading(settings) as reader:
        assert values(reader, 1) == ['{"id":"a"}']
    assert len(services.tokens) == 1
    login, now = resolve(Source, settings).sasl, time.time()
    monkeypatch.setattr(time, "time", lambda: now + 0.8 * services.token_life)
    services.outage = 503
    login.prepare(apache.certificate)  # the old one is still good
    services.outage = None
    login.prepare(apache.certificate)
    assert len(services.tokens) == 2


def test_a_refusal_gives_its_reason_and_no_secret(apache, services, here):
    line = failure(source=with_oauth(apache, services, client_secret="hunter2"))
    assert "refused the client_id" in line
    assert "hunter2" not in line
    services.token_age = 10_000
    line = failure(source=with_oauth(apache, services))
    assert "refused the token" in line
    assert "invalid_token" in line
    assert services.tokens[0] not in line


def test_iam_signs_with_the_keys_of_the_environment(monkeypatch):
    keys = {"ACCESS_KEY_ID": "AKIDEXAMPLE", "SECRET_ACCESS_KEY": "hunter2"}
    for name, value in (keys | {"EC2_METADATA_DISABLED": "true", "CONFIG_FILE": "none"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.delenv("AWS_DEFAULT_REGION", raising=False)
    table = {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": "t", "tls": True}
    source = resolve(Source, table | {"sasl": {"mechanism": "AWS_MSK_IAM"}})
    with pytest.raises(StreambornError, match="AWS_DEFAULT_REGION"):
        source.sasl.prepare(None)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    source.sasl.prepare(None)
    options = source.client_options()
    signed = get_sasl_mechanism(options["sasl_mechanism"])(host="b-1", **options).auth_bytes()
    assert json.loads(signed)["x-amz-credential"].startswith("AKIDEXAMPLE/")
    assert b"hunter2" not in signed


def test_event_hubs_gets_the_settings_that_it_wants():
    table = {"type": "kafka", "bootstrap_servers": "shop.servicebus.windows.net:9093", "topic": "t"}
    options = resolve(Sink, table).client_options()
    assert options["request_timeout_ms"] > 20_000
    assert max(options["connections_max_idle_ms"], options["metadata_max_age_ms"]) < 240_000
    assert options["max_request_size"] < 1_046_528
    assert resolve(Source, table).client_options().keys() <= KafkaConsumer.DEFAULT_CONFIG.keys()


def test_the_clients_own_options_apply(apache):
    files = {"cafile": apache.certificate, "certfile": apache.certificate, "keyfile": apache.key}
    client = {f"ssl_{name}": str(path) for name, path in files.items()}
    settings = secured(apache, topic := apache.topic(), "SSL") | {"tls": True}
    deliver(settings | {"client": client | {"request_timeout_ms": 30_000}}, [{"id": "a"}])
    assert apache.records(topic) == [{"id": "a"}]


def test_a_private_ca_is_not_held_to_the_strict_rules(apache, monkeypatch):
    def as_in_python_3_13(create=ssl.create_default_context, **options):
        (context := create(**options)).verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    private = secured(apache, "t", "SASL_SSL")
    for table, is_strict in ((private, False), (private | {"tls": True}, True)):
        flags = resolve(Source, table).client_options()["ssl_context"].verify_flags
        assert bool(flags & ssl.VERIFY_X509_STRICT) == is_strict


def test_a_handshake_that_gets_no_answer_is_tried_again(apache, monkeypatch, caplog):
    monkeypatch.setattr(patches, "_HANDSHAKE_SECONDS", 1)
    with closing(Proxy(apache.addresses["SASL_SSL"])) as proxy:
        proxy.is_silent = True
        settings = secured(apache, apache.topic(), "SASL_SSL") | {
            "bootstrap_servers": proxy.address
        }
        with closing(Fetcher(resolve(Source, settings), Bookmark.of(None))) as fetcher:
            fetcher.start(is_patient=True)
            assert "TLS handshake got no answer" in eventually(fetcher.trouble).reason
            proxy.is_silent = False
            eventually(lambda: not fetcher.trouble())
    assert "Waiting for" in caplog.text


def test_a_token_of_unknown_life_is_not_used_for_long(apache, services, monkeypatch):
    services.tells_token_life, services.token_life = False, 25
    deliver(settings := with_oauth(apache, services), [{"id": "a"}])
    first = len(services.tokens)
    monkeypatch.setattr(logins, "time", SimpleNamespace(time=lambda: time.time() + 20))
    deliver(settings, [{"id": "b"}])
    assert len(services.tokens) > first


def test_a_private_ca_holds_for_the_token_server(apache):
    with Services(tls=(apache.certificate, apache.key)) as services:
        deliver(settings := with_oauth(apache, services), [{"id": "a"}])
    assert apache.records(settings["topic"]) == [{"id": "a"}]


PLAIN = {"mechanism": "PLAIN", "username": "a", "password": "hunter2"}
OAUTH = {"mechanism": "OAUTHBEARER", "client_id": "a", "client_secret": "hunter2"}
BY_THE_CLIENT = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "PLAIN"}


@pytest.mark.parametrize("contract", [Source, Sink])
@pytest.mark.parametrize(
    "table",
    [
        {"sasl": PLAIN},
        {"sasl": OAUTH | {"token_url": "https://kafka.example/token"}},
        {"sasl": OAUTH | {"token_url": "HTTP://kafka.example/token"}, "tls": True},
        {"client": BY_THE_CLIENT},
    ],
)
def test_no_secret_goes_unencrypted_to_another_machine_unless_that_is_allowed(contract, table):
    table = table | {
        "type": "kafka",
        "bootstrap_servers": "localhost,kafka.example:1",
        "topic": "t",
    }
    with pytest.raises(ValueError, match=r"kafka\.example.* unencrypted.*allow_plaintext") as error:
        resolve(contract, table)
    assert "hunter2" not in str(error.value)
    resolve(contract, table | {"allow_plaintext": True})
    resolve(contract, json.loads(json.dumps(table).replace("kafka.example", "127.0.0.1")))


def test_nor_does_a_registrys_password():
    registry = {"url": "http://registry.example", "username": "a", "password": "hunter2"}
    with pytest.raises(ValueError, match="unencrypted"):
        resolve(Codec, {"type": "avro", "registry": registry})
    resolve(Codec, {"type": "avro", "registry": registry | {"allow_plaintext": True}})


def test_nor_does_a_login_go_to_dask_so(here):
    source = {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": "t", "sasl": PLAIN}
    tables = {"source": source, "model": {"type": "born"}, "state": {"path": "state"}}
    (here / "job.toml").write_text(toml(**tables, retrain={"scheduler": "tcp://dask.example:1"}))
    assert "unencrypted" in cli("retrain", "job.toml", code=2).stderr
