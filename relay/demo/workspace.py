"""Creates the temporary folder and database that the demo runs in, and removes them afterwards."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from outbox import DatabaseUnavailable, Outbox, Settings, SettingsError
from outbox.db.dialects import Capability
from outbox.db.urls import database_file, own_url
from outbox.store.schema.upgrade import drop_schema


class Workspace(NamedTuple):
    folder: Path
    settings: Settings
    box: Outbox

    def __str__(self) -> str:
        schema = f", schema {self.settings.schema}" if _has_own_schema(self.box) else ""
        return f"{self.box.ledger.database}{schema}"


def _has_own_schema(box: Outbox) -> bool:
    return box.ledger.layout.supports(Capability.SCHEMAS)


@contextmanager
def temporary_workspace(url: str | None) -> Iterator[Workspace]:
    """Yield a migrated outbox in a throw-away database, and remove the database afterwards.

    For a PostgreSQL `url` this is a new schema. For a SQLite `url` it is a new file in a folder
    beside the one that is named, and for None a file in the system's temporary folder.
    """
    file = None if url is None else database_file(own_url(url))
    beside = file and file.parent
    with ExitStack() as cleanup:
        try:
            folder = Path(cleanup.enter_context(TemporaryDirectory("", "outbox-demo-", beside)))
        except OSError as error:
            raise SettingsError(
                f"Cannot create a folder in {beside or 'TMPDIR'}: {error.strerror}. "
                "Name a folder that exists and is writable."
            ) from None
        if url is None or beside:
            in_folder = own_url("sqlite:///demo.db").set(database=str(folder / "demo.db"))
            url = in_folder.render_as_string()
        settings = Settings(url, namespace="demo", schema=f"outbox_demo_{token_hex(6)}")
        box = Outbox(settings)
        cleanup.callback(box.close)
        box.migrate()
        if _has_own_schema(box):
            cleanup.callback(_drop, box)
        yield Workspace(folder, settings, box)


# A killed relay's last statement may still be running, and deadlock with the drop.
@retry(
    retry=retry_if_exception_type(DatabaseUnavailable),
    stop=stop_after_attempt(3),
    wait=wait_fixed(0.2),
    reraise=True,
)
def _drop(box: Outbox) -> None:
    drop_schema(box.ledger.database)
