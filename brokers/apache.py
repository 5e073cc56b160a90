"""One Apache Kafka node, from the jars that `make test-kafka` fetches."""

import base64
import secrets
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from brokers.broker import QUIET, Broker, free_ports

JARS = Path(__file__).with_name("jars")
USER = "operator"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

_LISTENERS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL", "CONTROLLER")
_PROPERTIES = """
process.roles=broker,controller
node.id=1
log.dirs={folder}/data
listeners={listeners}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
listener.security.protocol.map={protocols}
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
message.max.bytes=20971520
log.retention.ms=-1
log.initial.task.delay.ms=0
log.retention.check.interval.ms=500
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=2097152
sasl.enabled.mechanisms={mechanisms}
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/certificate.pem
listener.name.ssl.ssl.client.auth=required
"""


class ApacheBroker(Broker):
    """Listens once for each security protocol. `SSL` also wants the client's certificate."""

    def __enter__(self):
        assert any(JARS.glob("kafka_*.jar")), "there are no jars: run make test-kafka"
        self._temporary = tempfile.TemporaryDirectory(prefix="kafka-")
        self.folder, self._process = Path(self._temporary.name), None
        ports = zip(_LISTENERS, free_ports(len(_LISTENERS)), strict=True)
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports}
        self.address, self.client = self.addresses["PLAINTEXT"], {}
        self.password = secrets.token_hex(12)
        try:
            self._make_certificate()
            self._format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        if self._process:
            self.kill()
        self._temporary.cleanup()

    def _make_certificate(self):
        self.certificate, self.key = self.folder / "certificate.pem", self.folder / "key.pem"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test-broker"
        files = ["-keyout", self.key, "-out", self.certificate]
        command = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files]
        subprocess.run(command, check=True, capture_output=True)
        (self.folder / "broker.pem").write_text(self.key.read_text() + self.certificate.read_text())

    def _format(self):
        properties = _PROPERTIES.format(
            folder=self.folder,
            listeners=",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            controller=self.addresses["CONTROLLER"],
            protocols=",".join(f"{n}:{n.replace('CONTROLLER', 'PLAINTEXT')}" for n in _LISTENERS),
            mechanisms=",".join(MECHANISMS),
        )
        security = "org.apache.kafka.common.security"
        plain = f'{security}.plain.PlainLoginModule required user_{USER}="{self.password}";'
        for listener in ("sasl_plaintext", "sasl_ssl"):
            for name in MECHANISMS:
                login = plain if name == "PLAIN" else f"{security}.scram.ScramLoginModule required;"
                properties += f"listener.name.{listener}.{name.lower()}.sasl.jaas.config={login}\n"
        (self.folder / "server.properties").write_text(properties)

        cluster_id = base64.urlsafe_b64encode(b"streamborn-tests").decode().rstrip("=")
        users = [f"--add-scram={m}=[name={USER},password={self.password}]" for m in MECHANISMS[1:]]
        arguments = ["format", "-t", cluster_id, "-c", "server.properties", *users]
        assert self._java("kafka.tools.StorageTool", *arguments).wait() == 0, self._log()

    def _java(self, *arguments):
        options = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        options += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{JARS}/*"]
        with (self.folder / "log").open("a") as log:
            command = ["java", *options, *arguments]
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def _log(self):
        return "the broker did not start:\n" + (self.folder / "log").read_text()[-4000:]

    def start(self):
        if self._process and self._process.poll() is None:
            return
        self._process = self._java("kafka.Kafka", "server.properties")
        self._admin = AdminClient({"bootstrap.servers": self.address, **QUIET})
        self._wait_until(
            lambda cluster: cluster.brokers and all(map(_is_led, cluster.topics.values()))
        )

    def stop(self):
        self._process.terminate()
        self._process.wait(120)

    def kill(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def frozen(self):
        """Keep every connection open and answer nothing, as a broken network does."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def create(self, name, partitions=1, **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self._admin.create_topics([NewTopic(name, partitions, 1, config=config)])[name].result()
        self._wait_for_partitions(name, partitions)

    def delete(self, name):
        self._admin.delete_topics([name])[name].result()
        self._wait_until(lambda cluster: name not in cluster.topics)

    def add_partitions(self, name, total):
        self._admin.create_partitions([NewPartitions(name, total)])[name].result()
        self._wait_for_partitions(name, total)

    def delete_before(self, name, offset, partition=0):
        for done in self._admin.delete_records([TopicPartition(name, partition, offset)]).values():
            done.result()

    def _wait_for_partitions(self, name, total):
        def has_them(cluster):
            topic = cluster.topics.get(name)
            return topic and len(topic.partitions) == total and _is_led(topic)

        self._wait_until(has_them)

    def _wait_until(self, condition):
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                if condition(self._admin.list_topics(timeout=1)):
                    return
            except KafkaException:
                pass
            time.sleep(0.05)
        raise AssertionError(self._log())


def _is_led(topic):
    return all(partition.leader >= 0 for partition in topic.partitions.values())
