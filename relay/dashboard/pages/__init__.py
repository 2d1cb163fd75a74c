"""The pages. Each is a function that runs in a thread and names a template and its values."""
