-- When a bookmark was taken, on its relay's clock, which a step of the database's does not move.
ALTER TABLE {bookmarks} ADD COLUMN taken_at bigint;
