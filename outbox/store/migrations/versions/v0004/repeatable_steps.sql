-- Whether the step was declared harmless to run twice. NULL for the steps of earlier releases.
ALTER TABLE {places} ADD COLUMN repeatable boolean;
