"""Turns the failed import of an optional dependency into the command that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from outbox.errors import SettingsError


class MissingExtra(SettingsError, ImportError):
    """A feature was used whose libraries are not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that says how to install `extra`.

    `extra` is the name of a group of optional dependencies in pyproject.toml.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"This needs Onceward's `{extra}` extra, which is not installed ({error}). Run "
            f"`pip install '.[{extra}]'` in a checkout of Onceward, or "
            f"`pip install 'onceward[{extra}] @ git+URL'` with the URL of its repository."
        ) from error
