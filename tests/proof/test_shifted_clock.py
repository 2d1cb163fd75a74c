"""The clock that the chaos run steps must not itself harm the database."""

import time
from contextlib import suppress

import psycopg
import pytest

from tests.support.postgres import SteppablePostgres

READ_OFTEN = "SELECT count(clock_timestamp()::text) FROM generate_series(1, 100000)"


def test_a_server_follows_a_step_and_survives_reading_its_clock_in_signal_handlers():
    with (
        SteppablePostgres(fsync="off") as server,
        psycopg.connect(server.url(), autocommit=True) as connection,
    ):
        server.step_clock(-3600)
        [(now,)] = connection.execute("SELECT date_part('epoch', clock_timestamp())")
        assert now - time.time() == pytest.approx(-3600, abs=5)
        connection.execute("SET statement_timeout = '1ms'")
        for _ in range(1000):
            with suppress(psycopg.errors.QueryCanceled):
                connection.execute(READ_OFTEN, prepare=False)
        assert not connection.closed
