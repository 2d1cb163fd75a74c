"""Runs the SQL files in v0004/. Each says what it adds, and why."""

from pathlib import Path

from outbox.store.migrations.scripts import run_scripts

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    run_scripts(Path(__file__).with_name("v0004"))
