"""`needs_extra` for the relay's modules. It lives in `outbox`, since every package has extras."""

from outbox.config.extras import MissingExtra, needs_extra

__all__ = ["MissingExtra", "needs_extra"]
