"""Settings, logins and the messages for what goes wrong with them."""

import re
from pathlib import Path

import pytest

from brokers.apache import MECHANISMS, USER
from brokers.broker import free_ports
from streamborn.plugins import SettingsError, Source, StreambornError
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import resolve
from tests.command_line import cli
from tests.connectors.kafka.support import deliver, reading, values
from tests.support import records, toml


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": "2026-01-31 09:00"}, "start: must be"),
        ({"topic": "a b"}, "a topic's name"),
        ({"bootstrap_servers": "me:hunter2@127.0.0.1:1"}, "must be host:port"),
        ({"sasl": {"mechanism": "PLAIN", "password": "hunter2"}}, "PLAIN needs username"),
        ({"client": {"isolation_level": "read_uncommitted"}}, "the guarantees rest on it"),
        ({"client": {"enable_auto_commit": True}}, "the guarantees rest on it"),
        ({"client": {"fetch_max_byte": "hunter2"}}, "did you mean 'fetch_max_bytes'"),
        ({"client": {"fetch_max_bytes": "hunter2"}}, "fetch_max_bytes: Input should be"),
    ],
)
def test_a_wrong_setting_is_named_without_its_value(settings, message):
    table = {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": "t"} | settings
    with pytest.raises(SettingsError, match=message) as error, as_settings_error():
        resolve(Source, table)
    assert "hunter2" not in str(error.value)


def failure(command="run", code=1, **tables):
    Path("job.toml").write_text(toml(**tables, state={"path": "state"}))
    [line] = cli(command, "job.toml", code=code).stderr.splitlines()
    return line


@pytest.mark.parametrize("command", ["run", "check"])
def test_an_unreachable_broker_gives_one_message(here, command):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    source = {"type": "kafka", "bootstrap_servers": address, "topic": "t", "connect_seconds": 1}
    assert f"cannot reach Kafka at {address}: the connection was refused" in failure(
        command, source=source
    )


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize("role", ["source", "sink"])
def test_a_missing_topic_gives_one_message_and_is_not_created(apache, here, command, role):
    topic = apache.topic()
    tables = {"source": apache.settings(topic), role: apache.settings(f"{topic}s")}
    assert re.search(f"no topic '{topic}s' .* did you mean '{topic}'", failure(command, **tables))
    assert f"{topic}s" not in apache.producer().list_topics(timeout=30).topics


def test_a_job_may_not_read_the_topic_that_it_writes(broker, here):
    table = broker.settings(broker.topic())
    assert "would read what [sink] writes" in failure(code=2, source=table, sink=table)


def secured(apache, topic, listener, mechanism="PLAIN", password=None):
    table = apache.settings(topic, bootstrap_servers=apache.addresses[listener])
    if "SSL" in listener:
        table["tls"] = {"ca_file": str(apache.certificate)}
    if listener == "SSL":
        table["tls"] |= {"cert_file": str(apache.certificate), "key_file": str(apache.key)}
    if "SASL" in listener:
        password = password or apache.password
        table["sasl"] = {"mechanism": mechanism, "username": USER, "password": password}
    return table


@pytest.mark.parametrize(
    "how", [("SSL",), ("SASL_PLAINTEXT",), *(("SASL_SSL", each) for each in MECHANISMS)], ids=str
)
def test_writes_and_reads_securely(apache, how):
    settings = secured(apache, apache.topic(), *how)
    deliver(settings, [{"id": "a"}])
    with reading(settings) as reader:
        assert values(reader, 1) == ['{"id":"a"}']


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_wrong_password_gives_one_message(apache, here, monkeypatch, mechanism):
    monkeypatch.setenv("PASSWORD", "hunter2")
    line = failure(source=secured(apache, apache.topic(), "SASL_SSL", mechanism, "${PASSWORD}"))
    assert "refused the user name or the password" in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("listener", "changes", "message"),
    [
        ("SASL_SSL", {"tls": True}, "Check tls.ca_file"),
        ("SASL_SSL", {"tls": False}, "tls"),
        ("SASL_SSL", {"tls": {"ca_file": "missing.pem"}}, "cannot use tls.ca_file: No such file"),
        ("SASL_PLAINTEXT", {"sasl": None}, "sasl"),
        ("PLAINTEXT", {"tls": True}, "(?i)tls"),
    ],
)
def test_the_wrong_kind_of_security_is_named(apache, listener, changes, message):
    settings = secured(apache, apache.topic(), listener) | changes | {"connect_seconds": 1}
    with pytest.raises(StreambornError, match=message):
        reading(settings)


def test_no_secret_reaches_a_log_a_page_or_a_file(apache, daemon, monkeypatch):
    monkeypatch.setenv("PASSWORD", apache.password)
    topics = {role: apache.topic() for role in ("source", "sink", "rejects")}
    apache.send(topics["source"], [*records(5), "nonsense"])
    tables = {r: secured(apache, t, "SASL_SSL", password="${PASSWORD}") for r, t in topics.items()}
    running = daemon(**tables).has_read(6)
    checked = cli("check", "job.toml")
    seen = [running.get("/metrics")[1], checked.stdout, checked.stderr, running.stop()]
    seen += [each.read_text("latin-1") for each in Path().rglob("*") if each.is_file()]
    assert len(apache.records(topics["sink"])) == 5
    assert not any(apache.password in each for each in seen)
