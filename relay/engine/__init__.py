"""The parts of a running relay. Start at `dispatcher.py`, which ties the others together."""
