"""A throw-away Apache Kafka broker in KRaft mode on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import trustme

from tests.support.postgres import free_port

USER, PASSWORD = "alice", "alice-s3cret"
_POM = Path(__file__).with_name("kafka.pom.xml")
_STARTED = "Kafka Server started"
_LOGINS = "org.apache.kafka.common.security"
# Tests are short and share two cores, so the JVM's second compiler would cost more than it saves.
QUICK_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


def jars():
    """The folder with Kafka's jars. Maven resolves them once."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onceward"
    folder = cache / f"kafka-{sha256(_POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        if not shutil.which("mvn"):
            raise RuntimeError("Maven is missing. scripts/install-kafka installs it.")
        print("Fetching Apache Kafka ...", file=sys.stderr)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
            shutil.copy(_POM, Path(work) / "pom.xml")
            _run(["mvn", "--batch-mode", "--quiet", *goal], cwd=work)
            try:
                (Path(work) / "jars").rename(folder)
            except OSError:
                if not folder.exists():  # else another process was quicker
                    raise
    return folder


def java(main, *arguments, jvm=QUICK_JVM):
    return ["java", *jvm, "-cp", f"{jars()}/*", main, *map(str, arguments)]


def run_tool(main, *arguments, **options):
    """Run one of Kafka's own programs, and return what it printed."""
    return _run(java(main, *arguments), **options)


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


class Kafka:
    """`address` is open to all. `addresses` also has MTLS, SASL_SSL and SASL_PLAINTEXT.

    There `USER` may do anything to a topic, until the topic gets its first ACL. A broker that
    `joins` another is a second one of that cluster.
    """

    def __init__(self, port=None, jvm=QUICK_JVM, joins=None):
        self._joins = joins
        self.cluster_id = joins.cluster_id if joins else f"{uuid4().hex[:21]}A"
        self.folder = Path(tempfile.mkdtemp(prefix="onceward-kafka-"))
        names = ("PLAINTEXT", "MTLS", "SASL_SSL", "SASL_PLAINTEXT", "CONTROLLER")
        ports = {port} if port else set()
        while len(ports) < len(names):
            ports.add(free_port())
        ordered = sorted(ports, key=lambda other: other != port)
        self.addresses = {n: f"127.0.0.1:{p}" for n, p in zip(names, ordered, strict=True)}
        self.address = self.addresses["PLAINTEXT"]
        self.authority = trustme.CA()
        self.process = None
        self._jvm = jvm
        self._settings = self.folder / "server.properties"

    def __enter__(self):
        try:
            self._settings.write_text("".join(f"{k}={v}\n" for k, v in self._properties().items()))
            scram = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
            options = ["-t", self.cluster_id, "-c", self._settings, "--add-scram", scram]
            run_tool("kafka.tools.StorageTool", "format", *options)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("w") as output:
            command = java("kafka.Kafka", self._settings, jvm=self._jvm)
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + 180
        while _STARTED not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.1)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _properties(self):
        listeners = [f"{name}://{address}" for name, address in self.addresses.items()]
        controller = (self._joins or self).addresses["CONTROLLER"]
        if self._joins:
            listeners.pop()  # the controller's
        protocols = {name: name for name in self.addresses} | {
            "MTLS": "SSL",
            "CONTROLLER": "PLAINTEXT",
        }
        identity = self.authority.issue_cert("127.0.0.1")
        key = subprocess.run(  # Kafka reads only PKCS #8
            ["openssl", "pkcs8", "-topk8", "-nocrypt"],
            input=identity.private_key_pem.bytes(),
            capture_output=True,
            check=True,
        ).stdout
        (self.folder / "broker.pem").write_bytes(key + identity.cert_chain_pems[0].bytes())
        self.authority.cert_pem.write_to_path(self.folder / "ca.pem")
        logins = {
            "plain": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}"',
            "scram-sha-512": "scram.ScramLoginModule required",
            "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker"',
        }
        return {
            "process.roles": "broker" if self._joins else "broker,controller",
            "node.id": 2 if self._joins else 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(listeners),
            "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, p in protocols.items()),
            "log.dirs": self.folder / "data",
            "num.network.threads": 1,
            "num.io.threads": 4,
            "log.cleaner.dedupe.buffer.size": 4 * 2**20,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "ca.pem",
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
            **{
                f"listener.name.{listener}.{mechanism}.sasl.jaas.config": f"{_LOGINS}.{login};"
                for listener in ("sasl_ssl", "sasl_plaintext")
                for mechanism, login in logins.items()
            },
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "allow.everyone.if.no.acl.found": "true",
        }


@contextmanager
def broker_address(own=Kafka):
    """OUTBOX_TEST_KAFKA, or else the address of a broker that lasts as long as the block."""
    if address := os.environ.get("OUTBOX_TEST_KAFKA"):
        yield address
    else:
        with own() as broker:
            yield broker.address


def _serve(port):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Kafka(port) as broker:
        print(broker.address, flush=True)
        print("Kafka is running. Ctrl-C stops it and deletes its data.", file=sys.stderr)
        broker.process.wait()


if __name__ == "__main__":
    arguments = sys.argv[1:]
    if len(arguments) > 1 or not all(a.isdecimal() and 0 < int(a) < 2**16 for a in arguments):
        sys.exit("Usage: scripts/kafka [PORT]")
    _serve(int(arguments[0]) if arguments else None)
