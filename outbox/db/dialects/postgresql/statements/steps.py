"""PostgreSQL's SQL for the steps of jobs."""


def size(value: str) -> str:
    """Return the bytes in a text or a byte string. A large one is not read for this."""
    return f"octet_length({value})"


def unsynced_unless(condition: str) -> str:
    """Return an expression that lets this commit return before it is on disk, unless `condition`.

    The next commit that does wait, in any session, takes this one to the disk too.
    """
    return f"CASE WHEN NOT {condition} THEN set_config('synchronous_commit', 'off', true) END"
