"""Settings and readings that the tests of destinations share."""

ONE_TRY = {"retry": {"max_attempts": 1}, "breaker_after": 1000}


def endings(app, *keys):
    """How the first attempt of each effect of the destination "ship" ended."""
    return {key: app.history("ship", key)[0] for key in keys}
