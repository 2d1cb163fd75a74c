import sys
import traceback
from datetime import timedelta

import pytest

from outbox import Outbox, Settings, SettingsError
from outbox.common.durations import parse_duration
from outbox.common.redaction import safe_detail
from outbox.config.parsing import Table, parse_table
from relay.destinations import build_destinations
from relay.engine.settings import RelaySettings

SECRET = "tok-Zq81xv/" + "Lw7Pk2" * 12
DATABASE = 'database = "sqlite:///shop.db"\n'
HTTP = DATABASE + '[destinations.ship]\ntype = "http"\nurl = "http://127.0.0.1/"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Read a file as a relay does."""
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(content):
        file = tmp_path / "outbox.toml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        settings = Settings.load(file)
        parse_table(RelaySettings, settings.relay, "relay")
        return settings, build_destinations(settings)

    return load


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('databse = "x"', "no setting 'databse'. Did you mean 'database'"),
        (DATABASE + "[destination.ship]", "Did you mean 'destinations'"),
        (DATABASE + '[relay]\nLease = "1s"', "relay has no setting 'Lease'. Did you mean 'lease'"),
        (HTTP + 'dedupe_for = "1h"', "destinations.ship has no .* 'dedupes_for'"),
        (HTTP + 'retry = { maxdelay = "1s" }', "ship.retry has no .* 'max_delay'"),
        (HTTP + 'lookup = { setle = "1s" }', "ship.lookup has no .* 'settle'"),
        (HTTP + "zzz = 1", "Choose from: .*timeout"),
        ("", "names no database"),
        ("database = 5", "database is not a URL"),
        ('database = "shop.db"', "can't be read"),
        ('database = "mysql://127.0.0.1/shop"', "not mysql"),
        ('database = "sqlite://"', "in-memory"),
        ('database = "${UNSET}"', "database needs the environment variable UNSET"),
        (DATABASE + "namespace = 5", "not a valid namespace"),
        (DATABASE + 'schema = "a b"', "not a valid schema"),
        (DATABASE + 'imports = "shop"', "imports is not a list"),
        (DATABASE + "imports = [1]", "imports is not a list"),
        (DATABASE + 'imports = ["no_such_module"]', "Cannot import 'no_such_module'"),
        (DATABASE + "relay = 5", "relay is not a table"),
        (DATABASE + '[destinations]\ntype = "http"', r"\[destinations.NAME\]"),
        (DATABASE + "[[destinations]]", r"\[destinations.NAME\]"),
        (DATABASE + '[destinations."a b"]', "not a valid destination name"),
        (DATABASE + '[relay]\nlease = "15"', "relay.lease: '15' is not a duration"),
        (DATABASE + '[destinations.ship]\ntype = "http"', "url is missing"),
        (HTTP + 'concurrency = "many"', "ship.concurrency: Expected a whole number, got text"),
        (HTTP + 'retry = "1s"', "ship.retry is not a table"),
        (HTTP + 'lookup = "http://127.0.0.1/"', "ship.lookup.* table"),
        (HTTP + 'headers = { A = "${EMPTY}" }', "ship.headers.A needs .* EMPTY"),
        (HTTP + 'headers = { A = "${TOKEN:-none}" }', "does not start a variable"),
        (DATABASE + "namespace = shop", "not valid TOML.*line 2"),
        (DATABASE.encode("utf-16"), "Save it as UTF-8"),
        pytest.param("#" * (4 * 2**20 + 1), "right file", id="huge"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
    ],
)
def test_a_wrong_setting_is_named_with_its_fix(load, content, message):
    with pytest.raises(SettingsError, match=message):
        load(content)


def test_names_are_checked_inside_lists_maps_and_unions():
    class Inner(Table, frozen=True):
        weight: int = 0

    class Outer(Table, frozen=True):
        many: list[Inner] | None = None
        named: dict[str, Inner] | None = None
        either: Inner | bool = False

    good = {"many": [{"weight": 1}], "named": {"a": {}}, "either": True}
    assert parse_table(Outer, good, "t").many == [Inner(weight=1)]
    bad = {"wieght": 1}
    for name, value in {"many": [bad], "named": {"a": bad}, "either": bad}.items():
        with pytest.raises(SettingsError, match=f"t.{name}.* Did you mean 'weight'"):
            parse_table(Outer, {name: value}, "t")


@pytest.mark.parametrize(
    "content",
    [
        'database = "${TOKEN}"',
        'database = "postgresql://app:${TOKEN}@127.0.0.1:port/shop"',
        'database = "postgresql://app:x@Zq81xv@127.0.0.1/shop"',
        'database = "postgresql://app:x@y/Zq81xv@127.0.0.1/shop"',
        DATABASE + 'namespace = "${TOKEN} "',
        DATABASE + 'schema = "${TOKEN}"',
        *[HTTP + f'{name} = "${{TOKEN}}"' for name in ("timeout", "rate_limit", "concurrency")],
        HTTP + 'headers = { A = "${TOKEN}\\n" }',
        DATABASE + '[destinations.mail]\ntype = "python"\ncall = "${TOKEN}"',
    ],
)
def test_no_part_of_a_secret_is_in_an_error(load, content):
    with pytest.raises(SettingsError) as caught:
        load(content)
    assert "Zq81xv" not in "".join(traceback.format_exception(caught.value))


def test_no_secret_is_in_a_repr():
    url = "postgresql://app:Zq81xv@127.0.0.1/shop"
    settings = Settings(url, destinations={"ship": {"headers": {"A": SECRET}}})
    box = Outbox(settings)
    shown = f"{settings} {box} {vars(box.ledger)} {box.ledger.database}"
    assert "Zq81xv" not in shown + safe_detail(f"it said {url}")


def test_variables_expand_once_and_can_be_escaped(monkeypatch):
    class Values(Table, frozen=True):
        text: str
        count: int

    monkeypatch.setenv("ODD", "a${b}")
    monkeypatch.setenv("COUNT", "8")
    parsed = parse_table(Values, {"text": "${ODD} $${ODD} $${1} $5", "count": "${COUNT}"}, "t")
    assert parsed == Values(text="a${b} ${ODD} ${1} $5", count=8)


def test_an_application_that_only_enqueues_needs_no_providers_secret(tmp_path, monkeypatch):
    (tmp_path / "outbox.toml").write_text(HTTP + 'headers = { A = "${UNSET}" }')
    monkeypatch.chdir(tmp_path)
    Outbox().migrate()
    assert (tmp_path / "shop.db").exists()


def test_a_file_from_windows_reads_the_same(load):
    assert load(HTTP.replace("\n", "\r\n").encode("utf-8-sig"))[0] == load(HTTP)[0]


def test_where_the_database_comes_from(load, tmp_path, monkeypatch):
    def file_of(settings):
        return Outbox(settings).ledger.database.url.database

    (elsewhere := tmp_path / "50% #1 é").mkdir()
    monkeypatch.chdir(elsewhere)
    with pytest.raises(SettingsError, match="Run `outbox init`"):
        Outbox()
    assert file_of(load(DATABASE)[0]) == str(tmp_path / "shop.db")
    monkeypatch.setenv("NAME", "named")
    assert file_of(Settings("sqlite:///${NAME}.db", folder=tmp_path)) == str(tmp_path / "named.db")
    monkeypatch.setenv("OUTBOX_DATABASE_URL", "sqlite:///env.db")
    assert file_of(load(DATABASE)[0]) == file_of(None) == str(elsewhere / "env.db")


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("250ms", 0.25),
        ("1h30m", 5400),
        (" 1 d 0.5 s ", 86400.5),
        (1.5, 1.5),
        (0, 0),
        (timedelta(minutes=2), 120),
    ],
)
def test_durations(written, seconds):
    assert parse_duration(written) == seconds


@pytest.mark.parametrize("written", ["", "5", "-1s", "1M", "1,5s", "1w", "99999d", None, 10**400])
def test_what_is_no_duration_is_refused(written):
    with pytest.raises(ValueError, match='as in "30s"'):
        parse_duration(written)
