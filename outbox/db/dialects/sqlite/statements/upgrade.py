"""SQLite's SQL for `outbox.store.schema.upgrade`."""

has_version_table = "SELECT 1 FROM sqlite_master WHERE name = '{version}'"
set_up = "PRAGMA journal_mode = WAL"  # so that readers and the writer don't block each other
script_start = f"{set_up};\n\nBEGIN;"
