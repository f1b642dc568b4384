"""A throw-away Kafka broker with its authorizer on, and a Connect worker with Debezium. Both are on loopback."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import httpx
from confluent_kafka.admin import AdminClient

from dev import java
from dev.certificates import self_signed
from dev.processes import Processes
from dev.shell import answers, free_port, run, wait_for

PASSWORDS = {"admin": "admin-s3cret", "scanner": "scanner-s3cret", "narrow": "narrow-s3cret"}

_CONNECT = ("connect-runtime", "connect-json", "connect-transforms")
_LOGGING = "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5"
_SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
_JSON = "org.apache.kafka.connect.json.JsonConverter"


def libraries(name: str = "kafka", parts: Sequence[str] = ("kafka_2.13",)) -> Path:
    return java.libraries(name, [*(f"org.apache.kafka:{part}:4.4.0" for part in parts), _LOGGING])


def debezium() -> Path:
    return java.libraries("debezium", ["io.debezium:debezium-connector-postgres:3.7.1.Final"])


class Kafka:
    """On `port` anybody is a superuser. `sasl_port` and `tls_port` want one of the passwords.

    With `pods_host`, pods reach `pods_port` under that address, and need a password too.
    """

    def __init__(self, folder: Path, pods_host: str = "127.0.0.1", *, authorizes: bool = True) -> None:
        self._authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer" if authorizes else ""
        self.port, self.sasl_port, self.tls_port, self.pods_port, self._controller = (free_port() for _ in range(5))
        self.address = f"127.0.0.1:{self.port}"
        self._processes, self._folder, self._pods_host = Processes(folder), folder, pods_host
        self.certificate, self._key = self_signed(folder)

    def start(self) -> None:
        ports = {"OPEN": self.port, "SASL": self.sasl_port, "TLS": self.tls_port, "PODS": self.pods_port}
        listeners = [f"{name}://127.0.0.1:{port}" for name, port in ports.items()]
        users = " ".join(f'user_{name}="{password}"' for name, password in PASSWORDS.items())
        logins = f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        (self._folder / "keys.pem").write_text(self._key.read_text() + self.certificate.read_text())
        settings = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@127.0.0.1:{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "OPEN",
            "listeners": ",".join([*listeners, f"CONTROLLER://127.0.0.1:{self._controller}"]),
            "advertised.listeners": ",".join([*listeners[:-1], f"PODS://{self._pods_host}:{self.pods_port}"]),
            "listener.security.protocol.map": "OPEN:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SASL_SSL,"
            "SASL:SASL_PLAINTEXT,PODS:SASL_PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            **{f"listener.name.{name}.plain.sasl.jaas.config": logins for name in ("sasl", "tls", "pods")},
            **{f"listener.name.{name}.scram-sha-512.sasl.jaas.config": _SCRAM for name in ("sasl", "tls", "pods")},
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "keys.pem",
            "authorizer.class.name": self._authorizer,
            "super.users": "User:ANONYMOUS;User:admin",
            "log.dirs": "data",
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "1",
            "group.initial.rebalance.delay.ms": "0",
        }
        file = _properties(self._folder / "broker.properties", settings)
        formatting = ("kafka.tools.StorageTool", "format", "--cluster-id=AAAAAAAAAAAAAAAAAAAAAg", f"--config={file}")
        run(*java.command(libraries(), *formatting), cwd=self._folder)
        self._processes.start("kafka", *java.command(libraries(), "kafka.Kafka", file))
        self.admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200})
        wait_for("Kafka", lambda: not self.admin.describe_cluster(request_timeout=1).exception(), 120)

    def stop(self) -> None:
        self._processes.stop_all()


class Connect:
    def __init__(self, folder: Path, kafka: Kafka) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._processes, self._folder, self._kafka = Processes(folder), folder, kafka

    def start(self) -> None:
        settings = {
            "bootstrap.servers": self._kafka.address,
            "listeners": self.url,
            "plugin.path": str(debezium().parent.resolve()),
            "plugin.discovery": "service_load",
            "offset.storage.file.filename": "offsets",
            **dict.fromkeys(("key.converter", "value.converter"), _JSON),
            "value.converter.schemas.enable": "false",
        }
        file = _properties(self._folder / "worker.properties", settings)
        worker = java.command(libraries("connect", _CONNECT), "org.apache.kafka.connect.cli.ConnectStandalone", file)
        self._processes.start("connect", *worker)
        wait_for("Kafka Connect", lambda: answers(f"{self.url}/health"), 120)

    def run(self, name: str, config: Mapping[str, str]) -> None:
        answer = httpx.put(f"{self.url}/connectors/{name}/config", json=config, timeout=60, trust_env=False)
        if not answer.is_success:
            raise RuntimeError(answer.text)

    def stop(self) -> None:
        self._processes.stop_all()


def _properties(file: Path, settings: Mapping[str, str]) -> Path:
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return file
