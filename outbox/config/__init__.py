"""Settings: reading outbox.toml, and turning its tables into checked values."""
