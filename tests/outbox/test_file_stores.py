"""The URL of a store for jobs' files is checked before anything is written there."""

import pytest

from outbox import SettingsError
from outbox.config.file_stores import check_url


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("/shared/folder", "is not a URL"),
        ("s3://[bucket/prefix", "is not a URL"),
        ("s3://user:hunter2＠bucket/prefix", "is not a URL"),  # noqa: RUF001
        ("s3://user:hunter2@bucket/prefix", "has a password"),
        ("file://shared/folder", "is a relative path"),
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url, problem):
    with pytest.raises(SettingsError, match=f"^store {problem}") as refused:
        check_url(url, "store")
    assert "hunter2" not in str(refused.value)
