"""The SQL that is particular to SQLite: `{topic.name}` is `name` in `topic.py`."""
