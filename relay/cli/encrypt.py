"""`outbox encrypt` encrypts all stored content with the first key in `encryption_keys`."""

from dataclasses import asdict
from typing import Annotated

import typer

from outbox.ledger import Ledger
from outbox.operations import encryption
from relay.cli.support.app import command
from relay.cli.support.options import CommonOptions
from relay.cli.support.output import INTERRUPTED, complain, print_json, progress_bars, say


@command("Set up")
def encrypt(
    options: CommonOptions,
    lost_key: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Go on without this key, which is lost for good."),
    ] = None,
) -> None:
    """Encrypt stored content that is plain or has an old key. Refuse plain text from now on."""
    ledger = Ledger(options.settings())
    try:
        with progress_bars() as show_progress:
            done = encryption.encrypt(
                ledger, lambda rows: show_progress("encrypting", rows, None), lost_key or ()
            )
    except KeyboardInterrupt:
        complain("Interrupted. The next run skips what is done.")
        raise typer.Exit(INTERRUPTED) from None
    if options.as_json:
        print_json({"is_complete": done.is_complete, **asdict(done)})
    else:
        say(f"Rows encrypted with the key {done.key_id}: {done.rewritten:,}.")
        for key_id, rows in done.unreadable.items():
            say(f"Rows that could not be decrypted with the key {key_id}: {rows:,}.")
        if done.lost:
            say(f"Rows under a lost key, which stay unreadable: {done.lost:,}.")
        say(_advice(done, ledger.keyring.ids[1:]))
    raise typer.Exit(0 if done.is_complete else 1)


def _advice(done: encryption.Encrypted, old_ids: tuple[str, ...]) -> str:
    """Return what the operator should do next. `old_ids` are the ids of all keys but the first."""
    if done.unreadable:
        return (
            "Add any key that is missing to `encryption_keys`, and run this again. "
            "If one is lost for good, pass its id with --lost-key."
        )
    if done.file_has_remains:
        return "A long read keeps the old bytes in SQLite's log. Run this again when it has ended."
    if done.left:
        return (
            "Other processes still write plain text or use another key, or keep rows locked. "
            f"Restart them with {done.key_id} first in `encryption_keys`, and run this again."
        )
    if not old_ids:
        return f"Nothing {'else ' if done.lost else ''}is left in plain text or under another key."
    return (
        f"Nothing needs {', '.join(old_ids)} any more. If every process has {done.key_id} first, "
        "remove the rest from `encryption_keys`. Keep them for as long as you keep older backups."
    )
