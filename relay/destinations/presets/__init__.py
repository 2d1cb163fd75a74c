"""HTTP destinations that carry a provider's contract. docs/presets.md is their manual."""
