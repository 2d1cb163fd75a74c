"""Small helpers that every layer uses. They import nothing else of ours."""
