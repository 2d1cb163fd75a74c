"""Claims effects, hands them to destinations, and records their outcomes."""
