"""`PROBE {table} alias ON (condition)`: a join that always looks each row up by its index.

A plan that is made while a table is tiny would read all of it, and be kept while the table grows.
"""

import re

_PROBE = re.compile(r"(LEFT )?PROBE (\{\w+\} (\w+)) ON \(([^()]*)\)")


def expand_probes(text: str, postgresql: bool) -> str:
    def join(match: re.Match[str]) -> str:
        left, table, alias, condition = match.groups()
        if not postgresql:  # SQLite keeps the order of these two joins
            return f"{left or 'CROSS '}JOIN {table} ON {condition}"
        lookup = f"SELECT *, ctid FROM {table} WHERE {condition} OFFSET 0"
        return f"{left or ''}JOIN LATERAL ({lookup}) AS {alias} ON true"

    return _PROBE.sub(join, text)
