"""The app under the name that tests/manual still imports."""

from relay.cli.support.app import app

__all__ = ["app"]
