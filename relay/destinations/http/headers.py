"""Converts between dicts of HTTP headers and the "Name: value" lines that libcurl takes."""

from collections.abc import Iterable, Mapping

from outbox.model.intents import check_header

NO_EXPECT = b"Expect:"  # otherwise libcurl waits for the server's go-ahead before a large body


def header_line(name: str, value: str) -> bytes:
    # To libcurl, "Name:" removes a header and "Name;" sends an empty one.
    return (f"{name}: {value}" if value.strip() else f"{name};").encode()


def checked_lines(headers: Mapping[str, str]) -> dict[str, bytes]:
    """Turn headers into libcurl's "Name: value" lines, keyed by the lower-case name.

    Raises ValueError for a malformed header.
    """
    for name, value in headers.items():
        check_header(name, value)
    return {name.lower(): header_line(name, value) for name, value in headers.items()}


def headers_of(lines: Iterable[bytes]) -> dict[str, str]:
    """Turn libcurl's header lines back into a dict.

    Lines such as "Expect:", which only tell libcurl not to send that header, are left out.
    """
    pairs = (line.decode().partition(": ") for line in lines if line != NO_EXPECT)
    return {name.rstrip(";"): value for name, _, value in pairs if value or name.endswith(";")}
