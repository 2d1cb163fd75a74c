"""Starts and kills the demo's `outbox relay` processes, and writes their settings."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from outbox import OutboxError
from outbox.config.settings import URL_VARIABLE
from outbox.operations import Status
from relay.demo.providers import CALLER_HEADER, Promise, Provider, Side
from relay.demo.workspace import Workspace

RELAYS = 3

# Times are far shorter than a deployment's, so that recovery can be watched.
_TOP = """
namespace = "{settings.namespace}"
schema = "{settings.schema}"
relay = {{ lease = "1s", poll = "50ms" }}
"""
_DESTINATION = """
[destinations.{name}]
type = "http"
url = "{url}/{name}"
proxy = ""
headers = {{ {header} = "${{DEMO_RELAY}}" }}
timeout = "2s"
concurrency = 4
retry = {{ first_delay = "100ms", max_delay = "1s" }}
"""
_CONTRACTS = {
    Promise.DEDUPES: 'dedupes_for = "24h"',
    Promise.LOOKUP: 'lookup = {{ url = "{url}/{name}/{{id}}", settle = "1s" }}',
    Promise.NOTHING: "",
}
# A false promise, which makes a relay resend every call that got no answer.
_BLIND_RETRIES = 'dedupes_for = "forever"'


@dataclass(frozen=True)
class RelayProcess:
    label: str
    process: subprocess.Popen[bytes]
    log: Path

    def is_serving(self, status: Status) -> bool:
        return any(str(self.process.pid) in relay.name.split(":") for relay in status.relays)


class Fleet:
    """Starts and kills the demo's relay processes.

    Each relay sends both Onceward's calls and the blindly retried ones, so a kill affects the two
    approaches equally.
    """

    def __init__(self, workspace: Workspace, providers: list[Provider], url: str) -> None:
        self.relays: list[RelayProcess] = []
        self._workspace, self._started = workspace, 0
        self._config = workspace.folder / "outbox.toml"
        tables = [_table(provider, url) for provider in providers]
        self._config.write_text(_TOP.format(settings=workspace.settings) + "\n".join(tables))

    def replenish(self) -> None:
        while len(self.relays) < RELAYS:
            self.relays.append(self._start())

    def kill(self, relay: RelayProcess) -> None:
        relay.process.kill()
        relay.process.wait()
        self.relays.remove(relay)

    def check(self) -> None:
        """Raise OutboxError, quoting the relay's log, if a relay has exited by itself."""
        for relay in self.relays:
            if (code := relay.process.poll()) is not None:
                said = " ".join(relay.log.read_text(errors="replace").splitlines()[-3:])
                raise OutboxError(f"Relay {relay.label} ended by itself with status {code}: {said}")

    def close(self) -> None:
        while self.relays:
            self.kill(self.relays[0])

    def _start(self) -> RelayProcess:
        self._started += 1
        label = str(self._started)
        log = self._workspace.folder / f"relay-{label}.log"
        # The URL may hold a password, which belongs in no file and on no command line.
        variables = {URL_VARIABLE: self._workspace.settings.database, "DEMO_RELAY": label}
        with log.open("wb") as output:
            process = subprocess.Popen(
                # -P: the current folder may have a `relay` or `outbox` module of its own.
                [sys.executable, "-P", "-m", "relay.cli", "relay", "--config", str(self._config)],
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return RelayProcess(label, process, log)


def _table(provider: Provider, url: str) -> str:
    contract = _BLIND_RETRIES if provider.side is Side.BLIND else _CONTRACTS[provider.promise]
    return (_DESTINATION + contract).format(name=provider.name, url=url, header=CALLER_HEADER)
