-- On Neon, the site now ends with the id of the branch's storage. Elsewhere this changes nothing.
UPDATE {installation} SET site = concat(site, '/', current_setting('neon.timeline_id', true))
WHERE current_setting('neon.timeline_id', true) <> '';
