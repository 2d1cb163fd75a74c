"""Real processes under real faults, judged by the providers' ledgers. See docs/internals/proof.md."""
