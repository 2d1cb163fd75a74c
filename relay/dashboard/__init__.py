"""The web dashboard, in which operators inspect and repair effects."""

from outbox.config.extras import needs_extra

with needs_extra("dashboard"):
    from relay.dashboard.app import Dashboard

__all__ = ["Dashboard"]
