"""Welcomes each new contact of a CRM's export once, however often a scheduler starts it.

python sync.py          # from this folder; also from cron, every few minutes
outbox relay --drain    # sends what it enqueued
"""

import csv
from itertools import islice
from pathlib import Path

from sqlalchemy import create_engine

from outbox import CursorBusy, Effect, Outbox, Settings, file_identity

EXPORT = Path("contacts.csv")  # the CRM appends to it, in the order of its ids
PAGE_SIZE = 2


def contacts_after(last_id: int) -> list[dict[str, str]]:
    with EXPORT.open(encoding="utf-8-sig", newline="") as file:
        newer = (row for row in csv.DictReader(file) if int(row["id"]) > last_id)
        return list(islice(newer, PAGE_SIZE))


def sync() -> None:
    settings = Settings.load()
    box, engine = Outbox(settings), create_engine(settings.database)
    box.migrate()
    with box.cursor(
        "crm-sync",
        source=file_identity(EXPORT, first_lines=2),
        schema="contact-id/1",
        start=0,
        on_overlap="decline",
        stalled_after="1d",
    ) as cursor:
        while page := contacts_after(cursor.position):
            with engine.begin() as tx:
                for contact in page:
                    key = ("welcome", contact["id"])
                    box.enqueue(tx, "mailer", {"to": contact["email"]}, key=key, on_mismatch="keep")
                cursor.advance(tx, int(page[-1]["id"]))
        print(f"Synced up to contact {cursor.position}.")


def send_mail(effect: Effect) -> None:
    """Stands in for a mail provider."""
    with Path("sent.txt").open("a") as sent:
        print(effect.payload["to"], file=sent)


if __name__ == "__main__":
    try:
        sync()
    except CursorBusy as busy:
        print(f"Skipped. {busy}")
