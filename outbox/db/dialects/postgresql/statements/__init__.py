"""The SQL that is particular to PostgreSQL: `{topic.name}` is `name` in `topic.py`."""
