"""Every page's shell, TOML and SQL goes through the parser or the database that it is meant for."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import fields
from types import ModuleType

import certifi
import psycopg
import pytest

from outbox import Settings, SettingsError
from relay import Relay
from tests.manual import commands
from tests.support import manual
from tests.support.marks import only_postgresql
from tests.support.roles import ROLES

SHIPPING = {"type": "http", "url": "https://api.example.com/shipments"}
SECRETS = {"STRIPE_API_KEY": "sk_test_made_up", "PARTNER_WEBHOOK_SECRET": "whsec_" + "A" * 32}
SECRETS["OUTBOX_KEY"] = "A" * 43 + "="


def each_block(*languages):
    found = [block for page in manual.PAGES for block in manual.blocks(page, *languages)]
    return pytest.mark.parametrize("block", found, ids=str)


@each_block("sh", "console")
def test_commands_are_understood(block):
    script = block.code.replace("\\\n", "")
    if block.language == "console":
        script = "\n".join(re.findall(r"^\$ (.*)", script, re.MULTILINE))
    assert script
    subprocess.run(["bash", "-n", "-c", script], check=True)
    for arguments in re.findall(r"(?:^|&& )outbox ([^&\n]*)", script, re.MULTILINE):
        commands.parse(shlex.split(arguments, comments=True))


@pytest.mark.parametrize("page", manual.PAGES)
def test_commands_and_scripts_that_a_page_mentions_exist(page):
    for mention in re.findall(r"`outbox ([a-z][^`]*)`", manual.prose(page)):
        words = mention.split()
        name = " ".join(words[:2] if words[0] in ("cursor", "handlers", "job") else words[:1])
        assert name in commands.COMMANDS, mention
        assert set(re.findall(r"--[\w-]+", mention)) <= commands.options(name) | {"--help"}, mention
    for path in re.findall(r"(?<![\w/])(?:scripts|tests)/[\w/.*-]*\w", manual.text(page)):
        assert any(manual.ROOT.glob(path)), path


@pytest.fixture
def load(block, tmp_path, monkeypatch):
    """Builds a relay, as `outbox relay` does, beside stand-ins for what the reader would have."""
    for name in re.findall(r"\$\{(\w+)}", manual.code(block.page, "toml")):
        monkeypatch.setenv(name, SECRETS.get(name, "made-up-secret"))
    shutil.copy(certifi.where(), tmp_path / "ca.pem")
    monkeypatch.syspath_prepend(tmp_path)
    for name in re.findall(r'type = "(\w+):', block.code):
        (tmp_path / f"{name}.py").write_text(manual.code(block.page, "python", block.section))
    for shown in manual.blocks(block.page, "python"):
        if shown.file:
            (tmp_path / shown.file).write_text(shown.code)
    for name in ("agent", "shop", "shop.effects", "shop.payments", "shop.telemetry"):
        module = ModuleType(name)
        for function in ("send_mail", "find_mail", "list_mail", "write_report", "add_contacts"):
            setattr(module, function, lambda effect: None)
        monkeypatch.setitem(sys.modules, name, module)

    def load(**table):
        defaults = {"database": "sqlite:///shop.db", "destinations": {"shipping": SHIPPING}}
        Relay(Settings(**defaults | table, folder=tmp_path))

    yield load
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@each_block("toml")
def test_settings_are_accepted(block, load):
    table = tomllib.loads(block.code)
    if table.keys() <= {field.name for field in fields(Settings)}:
        for name, destination in table.get("destinations", {}).items():
            if "type" not in destination:  # only a table inside it is shown
                table["destinations"][name] = SHIPPING | destination
        load(**table)
        return

    refusals = []  # a fragment must fit a destination that the page has shown
    for shown in manual.blocks(block.page, "toml"):
        destinations = tomllib.loads(shown.code).get("destinations", {})
        for name, destination in destinations.items() if shown.line < block.line else ():
            try:
                load(destinations={name: destination | table})
                return
            except SettingsError as error:
                refusals.append(str(error))
    pytest.fail(f"It fits no destination above it: {refusals}")


@only_postgresql
@each_block("sql")
def test_sql_runs(block, empty_app):
    empty_app.box.migrate()
    with psycopg.connect(empty_app.url) as db, db.transaction(force_rollback=True):
        for role in set(ROLES) - {name for (name,) in db.execute("SELECT rolname FROM pg_roles")}:
            db.execute(f"CREATE ROLE {role}")
        db.execute(block.code)
