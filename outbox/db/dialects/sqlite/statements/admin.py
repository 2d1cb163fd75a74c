"""SQLite's SQL for `outbox.store.admin`."""

before_report = "SELECT 1"
key_has_prefix = "substr(e.key, 1, length(:key_prefix)) = :key_prefix"
has_error = "instr(lower(json_extract(s.standing, '$.error')), :error) > 0"
# Finding the newest rows is slow if they are read oldest first, as each displaces an earlier one.
newest_first = "ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT -1"
all_committed_before = "SELECT {now}"
objects = "SELECT name, true FROM sqlite_master"
is_standby = is_read_only = "false"
