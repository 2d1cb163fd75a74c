"""PostgreSQL's SQL for `outbox.store.delivery.marks`."""

expected_count = "json_array_length(CAST(CAST(:expected AS text) AS json))"
tokens_as_json = "CAST(json_agg(token) AS text)"


def token_in(json_list: str) -> str:
    """The subquery hides the list from the planner, which would otherwise plan each call anew."""
    tokens = f"(SELECT translate(CAST({json_list} AS text), '[]', '{{}}'))"
    return f"token = ANY (CAST({tokens} AS bigint[]))"


def add(insert: str, remove_spent: str) -> str:
    return f"WITH unmarked AS ({remove_spent}) {insert} RETURNING 1"
