"""What the ASGI and the WSGI middleware have in common."""
