from tests.support.waiting import eventually


async def renewed_for(app, seconds):
    """Wait until the relay has kept its claim alive for `seconds` more, by renewing the lease."""

    def lease_end():
        return app.sql("SELECT max(lease_until) FROM outbox.claims")[0][0] / 1e6

    target = lease_end() + seconds
    await eventually(lambda: lease_end() >= target)
