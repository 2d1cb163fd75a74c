-- The row with the token 0 says when this table was created, and goes if the table is emptied.
INSERT INTO {marks} (token, at, alive_until, witness)
VALUES (0, 0, CAST(date_part('epoch', clock_timestamp()) * 1000000 AS bigint), '');
