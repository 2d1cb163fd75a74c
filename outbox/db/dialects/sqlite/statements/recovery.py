"""SQLite's SQL for noticing restores and for lookups."""

current_site = ":file_site"  # Python reads the file's site and passes it in
site_accepted = "site IN ('', :file_site)"  # a file that a script has migrated has no site yet
has_standby = "false"
expected_count = "json_array_length(:expected)"
tokens_as_json = "json_group_array(token)"


def token_in(json_list: str) -> str:
    return f"token IN (SELECT value FROM json_each({json_list}))"


def add_mark(insert: str, remove_spent: str) -> str:
    return insert


def among(rows: str) -> str:
    return f"rowid IN (SELECT rowid {rows})"
