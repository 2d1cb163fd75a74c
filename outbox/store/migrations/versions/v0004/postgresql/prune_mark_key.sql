-- The marks of two scopes can be at the same seq.
ALTER TABLE {prune_mark} DROP CONSTRAINT prune_mark_pkey,
    ADD PRIMARY KEY USING INDEX one_mark_per_scope;
