"""HTTP destinations that come with a known provider's contract. See docs/guides/presets.md."""
