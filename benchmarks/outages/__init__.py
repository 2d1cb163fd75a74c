"""Kinds of trouble, staged on default settings. See docs/proof.md."""
