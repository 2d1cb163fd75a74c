"""Searches all that a database stores for text that a test has planted in it.

On PostgreSQL that is a real `pg_dump`. On SQLite it is every byte of the file and its write-ahead
log, so that deleted rows in free pages are found too.
"""

import subprocess
from base64 import b64encode
from pathlib import Path

from tests.support.postgres import programs


def found(app, *texts):
    """Return, for each of the texts that the database still has, where it is."""
    stored = _dump(app) if app.on_postgresql else _files(app)
    places = {
        text: [name for name, data in stored.items() if any(f in data for f in _forms(text))]
        for text in texts
    }
    return {text: names for text, names in places.items() if names}


def assert_absent(app, *texts):
    left = found(app, *texts)
    assert not left, f"The database still has planted text: {left}"


def assert_present(app, *texts):
    """Check that the texts were really stored, or their absence later would prove nothing."""
    missing = set(texts) - found(app, *texts).keys()
    assert not missing, f"The database does not have {sorted(missing)}"


def _forms(text):
    """Return the text as it is, in hex as a dump writes bytea, and in base64 at each alignment."""
    assert len(text) >= 10, "Plant a longer text, which can't occur by chance."
    data = text.encode()
    return [data, data.hex().encode(), *(b64encode(data[skip:])[:-4] for skip in range(3))]


def _dump(app):
    """Return the dump in parts: each table's rows under its name, and the rest as "schema"."""
    command = [programs() / "pg_dump", "--no-sync", app.owner.url]
    dump = subprocess.run(command, capture_output=True, check=True).stdout
    schema, *tables = dump.split(b"\nCOPY ")
    return {"schema": schema} | {table.split()[0].decode(): table for table in tables}


def _files(app):
    # Closing a file drops every lock that this process has on it, even SQLite's, so `cat` reads.
    path = Path(app.url.removeprefix("sqlite:///"))
    files = [file for file in path.parent.glob(f"{path.name}*") if file.suffix != ".db-shm"]
    assert path in files
    return {file.name: subprocess.run(["cat", file], capture_output=True).stdout for file in files}
