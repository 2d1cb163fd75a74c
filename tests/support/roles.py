"""Roles with exactly the grants that docs/deploying.md lists."""

import re
from contextlib import suppress
from pathlib import Path

import psycopg

ROLES = ("app", "writer")
_PAGE = Path(__file__).parents[2] / "docs/deploying.md"


def url_as(role, url):
    """Run the manual's grants in a migrated database, and return its URL for one of the roles."""
    with psycopg.connect(url, autocommit=True) as owner:
        for name in ROLES:
            with suppress(psycopg.errors.DuplicateObject):
                owner.execute(f"CREATE ROLE {name} LOGIN")
        [grants] = re.findall(r"```sql\n(.*?)```", _PAGE.read_text("utf-8"), re.S)
        owner.execute(grants)
        for kind in ("TABLES", "SEQUENCES"):  # the application's own
            owner.execute(
                f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO {role}"
            )
    return url.replace("//postgres@", f"//{role}@")
