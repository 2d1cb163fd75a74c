"""The package works away from the checkout, with only what it declares."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd):
    variables = {n: v for n, v in os.environ.items() if not n.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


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


@pytest.mark.timeout(300)  # dependencies may have to be downloaded
@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_installed_package_runs_the_demo(package, tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    shutil.copy(CHECKOUT / ".gitignore", source)
    run(find_uv_bin(), "venv", "--python", sys.executable, venv, cwd=tmp_path)
    install = [find_uv_bin(), "pip", "install", "--python", venv]
    run(*install, "--constraint", "requirements-dev.txt", package(source), cwd=source)
    shutil.rmtree(source)

    report = json.loads(run(venv / "bin/outbox", "demo", "--kills", "1", "--json", cwd=tmp_path))

    assert report["passed"]
    assert report["results"]["onceward"]["lookup"]["applied"] == 30
    [site] = venv.glob("lib/*/site-packages")
    for name in ("outbox", "idempotency", "relay"):
        assert (site / name / "py.typed").exists()
    assert not (site / "tests").exists()
