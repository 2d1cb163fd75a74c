"""`once`: claim an effect, make the call, and save its result."""
