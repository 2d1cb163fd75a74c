"""Reads and writes whole objects by URL, in S3 or any other store that fsspec supports."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from outbox.common.redaction import describe_error, safe_detail
from outbox.config.extras import needs_extra
from outbox.errors import SettingsError


def check_url(url: object, where: str) -> str:
    """Check the URL of a file store, such as "s3://bucket/prefix". Return it with no final /.

    Raises SettingsError if the URL is unusable, or the store's library is not installed. `where`
    names the setting in the errors.
    """
    not_a_url = SettingsError(
        f'{where} is not a URL. Write it as "s3://bucket/prefix" or "file:///shared/folder".'
    )
    if not isinstance(url, str) or "://" not in url:
        raise not_a_url
    try:
        parts = urlsplit(url)
    except ValueError:  # its message may quote a password
        raise not_a_url from None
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
    """Write `data` to the file or object at `url`.

    A missing folder is not created, since it may belong to a disk that is not mounted.
    """
    store, path = _open(url)
    store.pipe_file(path, data)


def read(url: str) -> bytes:
    store, path = _open(url)
    return bytes(store.cat_file(path))


def delete(url: str) -> None:
    """Delete the file or object at `url`, and do nothing if there is none."""
    store, path = _open(url)
    with suppress(FileNotFoundError):
        store.info(path)  # `exists` would take an outage for a missing object
        store.rm_file(path)


def _open(url: str) -> tuple[Any, str]:
    with needs_extra("fsspec"):
        import fsspec
    store, path = fsspec.url_to_fs(url)
    return store, path
