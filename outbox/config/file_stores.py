"""Reads and writes whole objects by URL, in S3 or any other store that fsspec supports."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from outbox.common.redaction import describe_error, safe_detail
from outbox.config.extras import needs_extra
from outbox.errors import SettingsError


def check_url(url: object, where: str) -> str:
    """Return a store's URL in the form to which objects' names are added, or raise SettingsError.

    This checks that the store's library is installed. `where` names the setting in the errors.
    """
    if not isinstance(url, str) or "://" not in url:
        raise SettingsError(
            f'{where} is not a URL. Write it as "s3://bucket/prefix" or "file:///shared/folder".'
        )
    parts = urlsplit(url)
    if parts.password or parts.query or parts.fragment or "::" in parts.scheme + parts.path:
        raise SettingsError(
            f"{where} has a password or options. The URL is kept in the database, so give those in "
            "the environment or in fsspec's own configuration."
        )
    if parts.scheme == "file" and parts.netloc:
        raise SettingsError(f'{where} is a relative path. Write it as "file:///shared/folder".')
    with needs_extra("fsspec"):
        import fsspec  # type: ignore[import-untyped]
    try:
        fsspec.get_filesystem_class(parts.scheme)
    except (ImportError, ValueError) as error:
        raise SettingsError(f"{where}: {safe_detail(describe_error(error))}.") from None
    return url.rstrip("/")


def write(url: str, data: bytes) -> None:
    """Write an object. Its folder is not created, since a missing one may be an unmounted disk."""
    store, path = _open(url)
    store.pipe_file(path, data)


def read(url: str) -> bytes:
    store, path = _open(url)
    return bytes(store.cat_file(path))


def delete(url: str) -> None:
    """Delete the object, if there is one."""
    store, path = _open(url)
    with suppress(FileNotFoundError):
        store.info(path)  # `exists` would take an outage for a missing object
        store.rm_file(path)


def _open(url: str) -> tuple[Any, str]:
    with needs_extra("fsspec"):
        import fsspec
    store, path = fsspec.url_to_fs(url)
    return store, path
