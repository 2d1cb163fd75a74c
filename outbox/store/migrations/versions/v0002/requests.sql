-- Set for the middleware's names, whose settled effects are forgotten after a ttl.
ALTER TABLE {destinations} ADD COLUMN expires boolean NOT NULL DEFAULT false;
