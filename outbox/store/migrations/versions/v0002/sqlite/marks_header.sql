-- The row with the token 0 tells this table from one that was emptied or created anew.
INSERT INTO {marks} (token, at, alive_until, witness) VALUES (0, 0, 0, hex(randomblob(16)));
