"""Imports the tasks framework: `django.tasks` on Django 6, or its backport on Django 5.2."""

from importlib import import_module
from typing import Any

import django

_PACKAGE = "django.tasks" if django.VERSION >= (6,) else "django_tasks"

base: Any = import_module(f"{_PACKAGE}.base")
exceptions: Any = import_module(f"{_PACKAGE}.exceptions")
signals: Any = import_module(f"{_PACKAGE}.signals")
BaseTaskBackend: Any = import_module(f"{_PACKAGE}.backends.base").BaseTaskBackend
