-- The row with the token 0 says when this table was created, and goes if the table is emptied.
INSERT INTO {marks} (token, at, alive_until, witness)
VALUES (0, 0, CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS integer) * 1000, '');
