"""Settings and readings that the tests of destinations share."""

from types import SimpleNamespace

from relay.destinations import build_destinations

ONE_TRY = {"retry": {"max_attempts": 1}, "breaker_after": 1000}


def endings(app, *keys):
    """How the first attempt of each effect of the destination "ship" ended."""
    return {key: app.history("ship", key)[0] for key in keys}


def attempt_at(app, key):
    """What a relay would hand to `send` for a new effect."""
    app.enqueue("ship", key)
    return SimpleNamespace(
        effect=app.box.get("ship", key), may_start=lambda: True, restart_timeout=lambda: None
    )


async def outcomes(app, keys, **table):
    """What a destination returns for one effect per key, with no relay around it."""
    destination = build_destinations(app.settings(ship=table))["ship"]
    try:
        return {key: await destination.send(attempt_at(app, key)) for key in keys}
    finally:
        await destination.close()
