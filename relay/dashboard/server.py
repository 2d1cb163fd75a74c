"""The web server that `outbox dashboard` runs the dashboard in."""

from starlette.types import ASGIApp
from uvicorn import Config, Server


def http_server(app: ASGIApp) -> Server:
    """Make a uvicorn server that does not log requests, since a URL can contain the token."""
    config = Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    return Server(config)
