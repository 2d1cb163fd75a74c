"""The dashboard's placeholder model. The ledger's tables are not Django models.

This module must exist, since Django sends `pre_migrate` only to apps with a `models` module.
"""

from typing import Any

from django.db import models


class _NoRows(models.Manager):  # type: ignore[misc]
    def get_queryset(self) -> Any:
        return super().get_queryset().none()  # so that `dumpdata` does not look for a table


class Dashboard(models.Model):  # type: ignore[misc]
    """A model with no table, which gives the dashboard permissions and an entry in the admin."""

    id = models.BigAutoField(primary_key=True)
    objects = _NoRows()

    class Meta:
        managed = False
        verbose_name_plural = "dashboard"
        default_permissions = ()
        permissions = (
            ("view_dashboard", "Can look at effects, with their payloads and results"),
            ("change_dashboard", "Can retry, resolve and cancel effects, and pause destinations"),
            ("approve_dashboard", "Can approve and deny effects that await approval"),
        )
