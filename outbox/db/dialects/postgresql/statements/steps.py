"""PostgreSQL's SQL for the steps of jobs."""


def size(value: str) -> str:
    """Return SQL for the size in bytes of a text or bytea value, without reading a large one."""
    return f"octet_length({value})"


def unsynced_unless(condition: str) -> str:
    """Return SQL that lets the commit return before it is on disk, unless `condition` is true.

    The next commit that does wait for the disk, in any session, makes this one durable too.
    """
    return f"CASE WHEN NOT {condition} THEN set_config('synchronous_commit', 'off', true) END"
