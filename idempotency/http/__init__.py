"""The Idempotency-Key logic that the middleware, FastAPI's dependency and Django's views share."""
