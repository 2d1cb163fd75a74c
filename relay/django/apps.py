"""Connects Onceward to Django when the project starts."""

from contextlib import suppress
from typing import Any

from django.apps import AppConfig
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.db.models.signals import pre_migrate

from outbox.config.settings import Settings
from outbox.errors import SettingsError
from outbox.operations.handlers import Handlers
from outbox.testing import Enqueued
from relay.django import conf, test_databases
from relay.django.boxes import box, current
from relay.django.checks import check_deployment, check_settings


class OutboxConfig(AppConfig):  # type: ignore[misc]
    name = "relay.django"
    label = "outbox"
    verbose_name = "Outbox"

    def ready(self) -> None:
        Settings.default_source = conf.load
        checks.register(check_settings, "outbox")
        checks.register(check_deployment, "outbox", deploy=True)
        # Our tables are made before the project's migrations run, so that those can enqueue.
        pre_migrate.connect(_migrate, sender=self)
        setting_changed.connect(_on_setting_changed)
        with suppress(SettingsError, ImproperlyConfigured):  # system checks report bad settings
            test_databases.follow(conf.alias(), _empty_ledger)


def _migrate(using: str, **_: Any) -> None:
    if using == conf.alias():
        box.migrate()
        _declare_handlers()
        box.close()


def _empty_ledger() -> None:
    Enqueued(box).clear()
    _declare_handlers()


def _declare_handlers() -> None:
    Handlers(box.ledger, conf.load().destinations).declare()


def _on_setting_changed(setting: str, **_: Any) -> None:
    if setting == "OUTBOX":
        current.expire()
