"""The statements that take an effect from enqueue to its outcome."""
