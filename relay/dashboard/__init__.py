"""The operator's view in a browser. docs/dashboard.md is its manual."""

from relay.dashboard.app import Dashboard

__all__ = ["Dashboard"]
