"""SQLite's SQL for `outbox.store.delivery.sites`. Python reads the file's site and passes it in."""

current = ":file_site"
is_accepted = "site IN ('', :file_site)"  # a file that a script has migrated has no site yet
has_standby = "false"
