"""Real processes under real faults. docs/internals/proof.md describes the run."""
