"""The settings that docker-compose.yml mounts."""

import re
from pathlib import Path

from outbox import Settings
from outbox.config.parsing import parse_table
from relay.destinations import build_destinations
from relay.engine.settings import RelaySettings

CHECKOUT = Path(__file__).parents[2]


def test_the_example_settings_load_and_a_clean_stop_fits_the_grace_period(monkeypatch):
    monkeypatch.setenv("OUTBOX_DATABASE_URL", "postgresql://app@127.0.0.1/app")
    settings = Settings.load(CHECKOUT / "docker/outbox.toml")
    longest = max(d.settings.timeout for d in build_destinations(settings).values())
    lease = parse_table(RelaySettings, settings.relay, "relay").lease

    compose = (CHECKOUT / "docker-compose.yml").read_text()
    [grace] = re.findall(r"stop_grace_period: (\d+)s", compose)
    assert int(grace) > longest + lease
