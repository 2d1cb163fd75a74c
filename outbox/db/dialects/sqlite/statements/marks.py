"""SQLite's SQL for `outbox.store.delivery.marks`."""

expected_count = "json_array_length(:expected)"
tokens_as_json = "json_group_array(token)"


def token_in(json_list: str) -> str:
    return f"token IN (SELECT value FROM json_each({json_list}))"


def add(insert: str, remove_spent: str) -> str:
    return insert
