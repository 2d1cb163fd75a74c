"""Values and the pure rules that decide about them. Nothing here does I/O."""
