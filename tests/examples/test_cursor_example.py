"""The example, run as its readers would."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.marks import only_sqlite

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "scheduled_sync"


@only_sqlite
def test_the_scheduled_sync_welcomes_each_contact_once(empty_app):
    def sync():
        job = subprocess.run([sys.executable, "sync.py"], cwd=app.folder, capture_output=True)
        return (job.stdout + job.stderr).decode()

    app = empty_app
    for name in ("sync.py", "contacts.csv", "outbox.toml"):
        shutil.copy(EXAMPLE / name, app.folder)
    assert sync() == "Synced up to contact 5.\n"
    with (app.folder / "contacts.csv").open("a") as export:
        export.write("6,six@example.com\n")
    app.cli("cursor", "rewind", "crm-sync", "--to=0", "--expect-generation=1", "--reason=replay")
    assert sync() == "Synced up to contact 6.\n"
    app.cli("relay", "--drain")

    sent = (app.folder / "sent.txt").read_text().split()
    assert sorted(sent) == [f"{name}@example.com" for name in ("five", "one", "six", "two")]
    app.write("contacts.csv", "id,email\n1,other@example.com\n")
    assert "SourceChanged" in sync()
