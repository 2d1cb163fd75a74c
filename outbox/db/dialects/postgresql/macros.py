"""The macros that any statement may use, as PostgreSQL writes them. `Sql` explains each."""

now = "CAST(date_part('epoch', clock_timestamp()) * 1000000 AS bigint)"
begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
limit_idling = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
durably = """CASE current_setting('synchronous_commit') WHEN 'off'
    THEN set_config('synchronous_commit', 'on', true) END"""


def probe(table: str, condition: str) -> str:
    """Return a join that, for each row so far, finds the matching rows of `table` by an index.

    OFFSET 0 keeps the planner from turning it into a plain join, which might scan the table.
    """
    lookup = f"SELECT *, ctid FROM {table} WHERE {condition} OFFSET 0"
    return f"JOIN LATERAL ({lookup}) AS {table.split()[-1]} ON true"


def left_probe(table: str, condition: str) -> str:
    return f"LEFT {probe(table, condition)}"


def position(text: str, part: str) -> str:
    return f"strpos({text}, {part})"
