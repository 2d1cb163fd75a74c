"""A relay is ready only where it can claim."""

import asyncio
from contextlib import closing

from tests.relay.observing.test_monitor import get, listening_relay
from tests.support.app import App
from tests.support.postgres import Postgres
from tests.support.waiting import eventually


async def test_a_relay_on_a_standby_is_alive_and_becomes_ready_at_its_promotion(tmp_path):
    with Postgres(fsync="off") as primary:
        with closing(App(primary.url(), tmp_path)) as app:
            app.box.migrate()
        standby = Postgres(fsync="off")
        standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.data, "-RN", "-c", "fast")
        try:
            standby.start()
            with closing(App(standby.url(), tmp_path)) as app:
                async with listening_relay(app, ship={"call": print}) as relay:
                    address = relay.monitor.address
                    status, text = await asyncio.to_thread(get, address, "/readyz")
                    assert (status, "read-only" in text) == (503, True)
                    assert await asyncio.to_thread(get, address, "/livez") == (200, "ok\n")

                    await asyncio.to_thread(standby.execute, "SELECT pg_promote()")
                    await eventually(lambda: app.operations.status().relays)
                    assert await asyncio.to_thread(get, address, "/readyz") == (200, "ok\n")
        finally:
            standby.__exit__()
