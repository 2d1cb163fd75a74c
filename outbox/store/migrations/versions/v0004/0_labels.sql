-- Whose effect it is, and whom it is about. The indexes leave out effects that name neither.
ALTER TABLE {effects} ADD COLUMN tenant <name>;
ALTER TABLE {effects} ADD COLUMN subject <name>;
CREATE INDEX [effects_of_tenant] ON {effects} (tenant, seq) WHERE tenant IS NOT NULL;
CREATE INDEX [effects_of_subject] ON {effects} (subject, seq) WHERE subject IS NOT NULL;
