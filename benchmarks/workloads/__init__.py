"""Each module here has a list named WORKLOADS."""
