"""SQLite's SQL for `outbox.store.encryption`."""

skip_locked = ""


def before_triggers(message: str) -> list[str]:
    return []


def trigger_name(schema: str, table: str) -> str:
    return f"{schema}_only_encrypted_{table}"


def trigger(table: str, is_plain: str, message: str) -> str:
    return f"""CREATE TRIGGER IF NOT EXISTS {{only_encrypted_{table}}} BEFORE INSERT ON {{{table}}}
        WHEN {is_plain} BEGIN SELECT RAISE(ABORT, '{message}.'); END"""
