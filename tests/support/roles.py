"""Roles with exactly the grants that docs/guides/deploying.md lists."""

from contextlib import suppress

import psycopg

from tests.support import manual

ROLES = ("app", "writer")


def url_as(role, url):
    """Run the manual's grants in a migrated database, and return its URL for one of the roles."""
    with psycopg.connect(url, autocommit=True) as owner:
        for name in ROLES:
            with suppress(psycopg.errors.DuplicateObject):
                owner.execute(f"CREATE ROLE {name} LOGIN")
        owner.execute(manual.code("deploying", "sql"))
        # The application's own tables.
        owner.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
        for kind in ("TABLES", "SEQUENCES"):
            owner.execute(
                f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO {role}"
            )
    return url.replace("//postgres@", f"//{role}@")
