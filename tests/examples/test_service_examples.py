"""Runs the commands of the Kubernetes and systemd examples, with nothing to deliver."""

import re
import textwrap
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.marks import only_sqlite
from tests.support.postgres import free_port
from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"


def kubernetes():
    manifest = (EXAMPLES / "kubernetes/shop.yaml").read_text()
    [settings] = re.findall(r"outbox.toml: \|\n(.*?)^---", manifest, re.S | re.M)
    commands = [line.split(", ") for line in re.findall(r"args: \[(.*)\]", manifest)]
    return textwrap.dedent(settings), commands, re.findall(r"path: (/\w+)", manifest)


def systemd():
    unit = (EXAMPLES / "systemd/outbox-relay.service").read_text()
    commands = [line.split() for line in re.findall(r"ExecStart\w*=\S+/outbox (.*)", unit)]
    return (EXAMPLES / "systemd/outbox.toml").read_text(), commands, ["/livez"]


def answers(url):
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=10):
            return True
    except OSError:
        return False


@only_sqlite
@pytest.mark.parametrize("example", [kubernetes, systemd])
def test_it_migrates_serves_its_probes_and_stops_cleanly(empty_app, example, monkeypatch):
    settings, commands, probes = example()
    here = f"127.0.0.1:{free_port()}"
    settings = settings.replace("https://api.example.com", f"http://{here}")
    empty_app.write("outbox.toml", re.sub(r"[\d.]+:9464", here, settings))
    monkeypatch.setenv("OUTBOX_DATABASE_URL", empty_app.url)
    monkeypatch.setenv("SHIPPING_TOKEN", "not-a-real-token")
    migrate, relay = ([word.removeprefix("/etc/outbox/") for word in words] for words in commands)

    empty_app.cli(*migrate)
    process = empty_app.spawn(*relay)
    assert probes
    wait_until(lambda: all(answers(f"http://{here}{path}") for path in probes), timeout=60)
    process.terminate()
    assert process.wait() == 0
