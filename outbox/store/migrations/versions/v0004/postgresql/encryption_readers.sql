-- Every process reads this when it starts, also one whose role may only enqueue. It has no secret.
GRANT SELECT ON {encryption_keys} TO PUBLIC;
