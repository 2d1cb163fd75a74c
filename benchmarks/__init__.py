"""Onceward beside its peers, in one run. docs/internals/performance.md has the method."""
