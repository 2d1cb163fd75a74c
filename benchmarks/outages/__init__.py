"""Kinds of trouble, staged on default settings. See docs/internals/proof.md."""
