-- When a bookmark was taken, on its relay's clock, which a step of the database's does not move.
ALTER TABLE {bookmarks} ADD COLUMN taken_at bigint;
-- The number of the latest restore when it was stored. NULL if there was none.
ALTER TABLE {bookmarks} ADD COLUMN after_restore bigint;
