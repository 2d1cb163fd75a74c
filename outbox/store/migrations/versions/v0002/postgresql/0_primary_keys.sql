-- Under a publication FOR ALL TABLES, PostgreSQL refuses to update a table with no primary key.
DO $$
BEGIN
    ALTER TABLE {installation} ADD PRIMARY KEY (namespace);
    ALTER TABLE {prune_mark} ADD PRIMARY KEY (seq);
END $$;
