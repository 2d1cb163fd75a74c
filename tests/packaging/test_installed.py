"""The package works away from the checkout, with only what it declares."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.relay.observing.test_monitor import get, scrape

pytestmark = pytest.mark.timeout(300)  # dependencies may have to be downloaded

CHECKOUT = Path(__file__).parents[2]
VARIABLES = {n: v for n, v in os.environ.items() if not n.startswith(("PYTHONPATH", "GIT_"))}
SETTINGS = """
database = "sqlite:///outbox.db"
namespace = "test"
destinations.ship = { type = "http", url = "http://127.0.0.1:9/never-called" }
destinations.events = { type = "kafka", bootstrap_servers = "127.0.0.1:9", topic = "events" }
"""


def run(*command, cwd, expect=0):
    """Return the command's output, or its errors if it is expected to fail."""
    done = subprocess.run(command, cwd=cwd, env=VARIABLES, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stderr if expect else done.stdout


def wheel(source):
    run(find_uv_bin(), "build", "--python", sys.executable, cwd=source)  # by way of the sdist
    [built] = source.glob("dist/*.whl")
    return built


def git_url(source):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run(*git, "init", cwd=source)
    run(*git, "add", ".", cwd=source)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "As it is now", cwd=source)
    return f"git+{source.as_uri()}"


def install(package, folder, extra=None):
    """Install a copy of the checkout into a new environment. Return its `bin` folder."""
    source, venv = folder / "source", folder / "venv"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    shutil.copy(CHECKOUT / ".gitignore", source)
    run(find_uv_bin(), "venv", "--python", sys.executable, venv, cwd=folder)
    requirement = f"onceward[{extra}] @ {package(source)}" if extra else package(source)
    command = [find_uv_bin(), "pip", "install", "--python", venv]
    run(*command, "--constraint", "requirements-dev.txt", requirement, cwd=source)
    shutil.rmtree(source)
    return venv / "bin"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("plain"))


@pytest.fixture
def project(plain, tmp_path):
    """A migrated project that has a Kafka destination beside the one that it uses."""
    (tmp_path / "outbox.toml").write_text(SETTINGS)
    run(plain / "outbox", "migrate", cwd=tmp_path)
    return tmp_path


def test_a_plain_install_runs_the_demo(plain, tmp_path):
    report = json.loads(run(plain / "outbox", "demo", "--kills", "1", "--json", cwd=tmp_path))

    assert report["passed"]
    assert report["results"]["onceward"]["lookup"]["applied"] == 30
    [site] = plain.parent.glob("lib/*/site-packages")
    for name in ("outbox", "idempotency", "relay"):
        assert (site / name / "py.typed").exists()
    for name in ("tests", "aiokafka", "jinja2", "starlette", "uvicorn"):
        assert not (site / name).exists()


def test_a_plain_install_serves_metrics_and_probes(plain, project):
    command = [plain / "outbox", "relay", "--only", "ship", "--listen", "0"]
    options = {"cwd": project, "env": VARIABLES, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as relay:
        try:
            address = re.search(r"http://(\S+)", relay.stderr.readline())[1]
            assert get(address, "/livez") == get(address, "/readyz") == (200, "ok\n")
            assert scrape(address)["outbox_database_up",] == 1
            assert get(address, "/other")[0] == 404
        finally:
            relay.terminate()


def test_a_plain_install_runs_the_other_commands(plain, project):
    for command in ("--help", "status", "reconcile", "cursor list"):
        run(plain / "outbox", *command.split(), cwd=project)
    assert "has no `listing`" in run(plain / "outbox", "audit", "ship", cwd=project, expect=1)


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("kafka", ["outbox", "relay"]),
        ("kafka", ["python", "-c", "import relay.sources.kafka"]),
        ("dashboard", ["outbox", "dashboard"]),
        ("dashboard", ["python", "-c", "import relay.dashboard"]),
    ],
)
def test_a_missing_extra_gives_the_install_command(plain, project, extra, command):
    said = run(plain / command[0], *command[1:], cwd=project, expect=1)
    assert f"pip install '.[{extra}]'" in said
    assert f"pip install 'onceward[{extra}] @ git+URL'" in said
    assert command[0] == "python" or said.startswith("Error: This needs")


def test_the_all_extra_installs_from_a_git_url(tmp_path):
    programs = install(git_url, tmp_path, "all")
    imports = "import relay.dashboard.server, relay.destinations.kafka, relay.sources.kafka"
    run(programs / "python", "-c", imports, cwd=tmp_path)
    assert run(programs / "outbox", "--version", cwd=tmp_path).startswith("onceward ")
