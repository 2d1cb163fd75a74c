"""What a relay tells monitoring systems: Prometheus metrics, and liveness and readiness probes."""
