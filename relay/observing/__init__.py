"""What a relay tells monitoring systems: metrics, health, logs and traces."""
