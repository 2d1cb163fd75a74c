"""The values that describe effects, and the rules that decide about them. Nothing does I/O."""
