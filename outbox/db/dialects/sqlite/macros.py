"""The macros that any statement may use, as SQLite writes them. `Sql` explains each."""

now = "(CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS integer) * 1000)"
begin = "BEGIN IMMEDIATE"
begin_read = "BEGIN"
limit_idling = "SELECT 1"
durably = "NULL"  # our own connections always sync their commits


def probe(table: str, condition: str) -> str:
    """Return a join that, for each row so far, finds the matching rows of `table` by an index.

    SQLite never reorders a CROSS JOIN, so `table` stays in the inner loop.
    """
    return f"CROSS JOIN {table} ON {condition}"


def left_probe(table: str, condition: str) -> str:
    return f"LEFT JOIN {table} ON {condition}"


def position(text: str, part: str) -> str:
    return f"instr({text}, {part})"
