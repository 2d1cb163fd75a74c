"""What every dialect must do. Each test runs once for each folder in outbox/db/dialects."""
