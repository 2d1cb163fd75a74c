"""The checks of `outbox doctor` that are particular to SQLite."""

from outbox.db.sql import Program, Sql

_PINNED_LOG = 16 * 2**20  # four times the size at which SQLite checkpoints


def checks(old_after: float) -> Program[list[tuple[str, list[tuple[str, str]], str]]]:
    """Run SQLite's health checks: on the journal mode, and on readers that block checkpoints.

    Returns each check's name, its (level, message) findings, and its message if all is well.
    """
    [(mode,)] = yield Sql("PRAGMA journal_mode")()
    [(_, written, moved)] = yield Sql("PRAGMA wal_checkpoint(PASSIVE)")()
    [(page_size,)] = yield Sql("PRAGMA page_size")()
    size = (written - moved) * page_size  # the part of the log that readers still need
    no_wal = (
        f"journal_mode is {mode}, so readers block claims and leases can lapse. "
        "Run PRAGMA journal_mode = WAL."
    )
    old_reader = (
        f"An old read transaction pins {size // 2**20:,} MB of the -wal file, which grows "
        "until it ends. Find the connection and end its transaction."
    )
    durability = [("warning", no_wal)] if mode != "wal" else []
    checkpoints = [("warning", old_reader)] if size >= _PINNED_LOG else []
    return [
        ("durability", durability, "WAL mode; claims are synced to disk."),
        ("checkpoints", checkpoints, "No reader holds them back."),
    ]
