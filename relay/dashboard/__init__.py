"""The web dashboard, in which operators inspect and repair effects."""

from relay.extras import needs_extra

with needs_extra("dashboard"):
    from relay.dashboard.app import Dashboard

__all__ = ["Dashboard"]
