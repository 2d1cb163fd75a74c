"""`tenant=` and `subject=`, on every way to write an effect."""
