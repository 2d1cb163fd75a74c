"""A job that turns numbers into orders and effects, as far as the table `goal` says."""

import sys
import time

from sqlalchemy import create_engine, text
from sqlalchemy.exc import DBAPIError

from outbox import DatabaseUnavailable, Intent, Outbox, StaleRun

WRITERS = 2
DESTINATIONS = ("dedupes", "forgets", "lookup", "nothing", "kafka", "transactions")
_PAGE, _LINES = 40, 64
_ORDER = text("INSERT INTO orders SELECT unnest(CAST(:numbers AS integer[]))")


def destination_of(n: int) -> str:
    return DESTINATIONS[n // WRITERS % len(DESTINATIONS)]


def line_of(n: int) -> str | None:
    """Half of the effects are ordered where none can stay unknown. A line has one writer."""
    line = n // (WRITERS * len(DESTINATIONS)) % _LINES
    ordered = destination_of(n) not in ("forgets", "nothing") and line % 2
    return f"{n % WRITERS}/{line}" if ordered else None


def tenant_of(n: int) -> str | None:
    """Half of the effects have a tenant. All effects of one ordering key have the same."""
    line = n // (WRITERS * len(DESTINATIONS)) % _LINES
    return f"tenant{line // 4}" if line % 4 >= 2 else None


def write(engine, box: Outbox, writer: int) -> None:
    with box.cursor("orders", partition=writer, source="numbers", schema="n/1", start=0) as cursor:
        while True:
            with engine.begin() as tx:
                start = cursor.position
                end = min(start + _PAGE * WRITERS, tx.scalar(text("SELECT n FROM goal")))
                numbers = [n for n in range(start, end) if n % WRITERS == writer]
                if numbers:
                    tx.execute(_ORDER, {"numbers": numbers})
                    for name in DESTINATIONS:
                        own = [n for n in numbers if destination_of(n) == name]
                        intents = [
                            Intent({"n": n}, str(n), ordering_key=line_of(n), tenant=tenant_of(n))
                            for n in own
                        ]
                        box.enqueue_many(tx, name, intents)
                    cursor.advance(tx, end)
                    time.sleep(0.02)  # so that many faults meet an open transaction
            if not numbers:
                time.sleep(0.05)


def main(url: str, writer: str) -> None:
    engine = create_engine(url)
    box = Outbox(engine)
    while True:
        try:
            write(engine, box, int(writer))
        except (DBAPIError, DatabaseUnavailable, StaleRun):
            time.sleep(0.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
