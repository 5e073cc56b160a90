"""Apache Kafka on one node or several, from the jars that `make kafka-jars` fetches."""

import base64
import secrets
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclPermissionType,
    AdminClient,
    NewPartitions,
    NewTopic,
    ResourcePatternType,
)

from brokers.broker import QUIET, Broker, free_ports
from brokers.proxy import Proxy

JARS = Path(__file__).with_name("jars")
USER = "operator"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

_LISTENERS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL", "CONTROLLER")
_PROPERTIES = """
process.roles=broker,controller
node.id={number}
log.dirs={folder}/data-{number}
listeners={listeners}
advertised.listeners={advertised}
controller.listener.names=CONTROLLER
controller.quorum.voters={voters}
listener.security.protocol.map={protocols}
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
min.insync.replicas={in_sync}
offsets.topic.replication.factor={copies}
offsets.topic.num.partitions=1
transaction.state.log.replication.factor={copies}
transaction.state.log.min.isr={in_sync}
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


class Node:
    """One process, which is both a broker and a controller."""

    def __init__(self, number, folder, has_proxy):
        self.number, self._folder, self.process = number, folder, None
        ports = zip(_LISTENERS, free_ports(len(_LISTENERS)), strict=True)
        self.listeners = {name: f"127.0.0.1:{port}" for name, port in ports}
        self.proxy = Proxy(self.listeners["SASL_PLAINTEXT"]) if has_proxy else None
        self.advertised = self.listeners | (
            {"SASL_PLAINTEXT": self.proxy.address} if has_proxy else {}
        )

    def java(self, *arguments):
        options = ["-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        options += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{JARS}/*"]
        with (self._folder / "log").open("a") as log:
            command = ["java", *options, *arguments]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def is_running(self):
        return self.process and self.process.poll() is None

    def start(self):
        if not self.is_running():
            self.process = self.java("kafka.Kafka", f"{self.number}.properties")

    def stop(self):
        self.process.terminate()
        self.process.wait(120)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextmanager
    def frozen(self):
        """Keep every connection open and answer nothing, as a broken network does."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class ApacheBroker(Broker):
    """Listens once for each security protocol. `SSL` also wants the client's certificate.

    With several nodes, each has every partition, and `SASL_PLAINTEXT` is behind proxies.
    """

    def __init__(self, nodes=1, properties=None):
        """The names of further `properties` have _ for each dot."""
        self._count, self._properties = nodes, properties or {}

    def __enter__(self):
        assert any(JARS.glob("kafka_*.jar")), "there are no jars: run make kafka-jars"
        self._temporary = tempfile.TemporaryDirectory(prefix="kafka-")
        self.folder = Path(self._temporary.name)
        self.nodes = [Node(n + 1, self.folder, self._count > 1) for n in range(self._count)]
        self.addresses = {
            k: ",".join(each.advertised[k] for each in self.nodes) for k in _LISTENERS
        }
        self.address, self.client = self.addresses["PLAINTEXT"], {}
        self.password = secrets.token_hex(12)
        try:
            self._make_certificate()
            formatting = list(map(self._format, self.nodes))
            assert [each.wait() for each in formatting] == [0] * self._count, self._log()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for node in self.nodes:
            node.kill()
            if node.proxy:
                node.proxy.close()
        self._temporary.cleanup()

    def _make_certificate(self):
        self.certificate, self.key = self.folder / "certificate.pem", self.folder / "key.pem"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test-broker"
        files = ["-keyout", self.key, "-out", self.certificate]
        command = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files]
        subprocess.run(command, check=True, capture_output=True)
        (self.folder / "broker.pem").write_text(self.key.read_text() + self.certificate.read_text())

    def _format(self, node):
        listeners, advertised = (
            ",".join(f"{name}://{at}" for name, at in each.items())
            for each in (node.listeners, node.advertised)
        )
        properties = _PROPERTIES.format(
            folder=self.folder,
            number=node.number,
            listeners=listeners,
            advertised=advertised,
            voters=",".join(f"{each.number}@{each.listeners['CONTROLLER']}" for each in self.nodes),
            copies=self._count,
            in_sync=min(self._count, 2),
            protocols=",".join(f"{n}:{n.replace('CONTROLLER', 'PLAINTEXT')}" for n in _LISTENERS),
            mechanisms=",".join([*MECHANISMS, "OAUTHBEARER"]),
        )
        logins = dict.fromkeys(MECHANISMS, "scram.ScramLoginModule required") | {
            "PLAIN": f'plain.PlainLoginModule required user_{USER}="{self.password}"',
            # Kafka's own validator for tests, which checks a token's times and no signature.
            "OAUTHBEARER": "oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker"',
        }
        for listener in ("sasl_plaintext", "sasl_ssl"):
            for name, login in logins.items():
                properties += f"listener.name.{listener}.{name.lower()}.sasl.jaas.config="
                properties += f"org.apache.kafka.common.security.{login};\n"
        for name, value in self._properties.items():
            properties += f"{name.replace('_', '.')}={value}\n"
        (self.folder / f"{node.number}.properties").write_text(properties)

        cluster_id = base64.urlsafe_b64encode(self.password[:16].encode()).decode().rstrip("=")
        users = [f"--add-scram={m}=[name={USER},password={self.password}]" for m in MECHANISMS[1:]]
        arguments = ["format", "-t", cluster_id, "-c", f"{node.number}.properties", *users]
        return node.java("kafka.tools.StorageTool", *arguments)

    def _log(self):
        return "the broker did not start:\n" + (self.folder / "log").read_text()[-4000:]

    def start(self):
        """Start the nodes that are down, and wait until each has caught up."""
        if not all(each.is_running() for each in self.nodes):
            for node in self.nodes:
                node.start()
            self._admin = AdminClient({"bootstrap.servers": self.address, **QUIET})
            self.settle()

    def settle(self):
        self._wait_until(
            lambda cluster: (
                len(cluster.brokers) == self._count
                and all(map(self._is_in_sync, cluster.topics.values()))
            )
        )

    def stop(self):
        for node in self.nodes:
            node.stop()

    def kill(self):
        for node in self.nodes:
            node.kill()

    def frozen(self):
        return self.nodes[0].frozen()

    def leader_of(self, topic, partition=0):
        number = self._admin.list_topics(topic, 30).topics[topic].partitions[partition].leader
        return self.nodes[number - 1]

    def create(self, name, partitions=1, **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        topic = NewTopic(name, partitions, self._count, config=config)
        self._admin.create_topics([topic])[name].result()
        self._wait_for_partitions(name, partitions)

    def delete(self, name):
        self._admin.delete_topics([name])[name].result()
        self._wait_until(lambda cluster: name not in cluster.topics)

    def allow(self, kind, prefix, operation):
        """With an authorizer, let USER do this to all whose names begin so."""
        pattern, permission = ResourcePatternType.PREFIXED, AclPermissionType.ALLOW
        rule = kind, prefix, pattern, f"User:{USER}", "*", operation, permission
        for done in self._admin.create_acls([AclBinding(*rule)]).values():
            done.result()
        self._wait_until(lambda _: self._admin.describe_acls(AclBindingFilter(*rule)).result())

    def add_partitions(self, name, total):
        self._admin.create_partitions([NewPartitions(name, total)])[name].result()
        self._wait_for_partitions(name, total)

    def delete_before(self, name, offset, partition=0):
        for done in self._admin.delete_records([TopicPartition(name, partition, offset)]).values():
            done.result()

    def _wait_for_partitions(self, name, total):
        def has_them(cluster):
            topic = cluster.topics.get(name)
            return topic and len(topic.partitions) == total and self._is_in_sync(topic)

        self._wait_until(has_them)

    def _wait_until(self, condition):
        deadline = time.monotonic() + 120
        while all(each.is_running() for each in self.nodes) and time.monotonic() < deadline:
            try:
                if condition(self._admin.list_topics(timeout=1)):
                    return
            except KafkaException:
                pass
            time.sleep(0.05)
        raise AssertionError(self._log())

    def _is_in_sync(self, topic):
        partitions = topic.partitions.values()
        return all(each.leader >= 0 and len(each.isrs) == self._count for each in partitions)
