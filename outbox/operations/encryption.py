"""`outbox encrypt`, which encrypts stored content, and the key checks of `outbox doctor`."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from outbox.errors import SettingsError
from outbox.ledger import Ledger
from outbox.operations.batching import paced
from outbox.operations.erasure import clean_file
from outbox.store.encryption import digests, guard, ledger_keys, resealing
from outbox.store.encryption.columns import CONTENT
from outbox.store.encryption.unreadable import LONGEST_WAIT

_MOST_PASSES = 4
# A relay that lacks a key tries again at least this often, so an older failure is over.
_RECENTLY = 2 * LONGEST_WAIT


@dataclass
class Encrypted:
    """The result of `outbox encrypt`. If `is_complete`, `key_id` is the only key still needed."""

    key_id: str
    rewritten: int = 0
    left: int = 0  # rows that the last pass found plain or under another key
    unreadable: dict[str, int] = field(default_factory=dict)  # those it could not decrypt, by key
    lost: int = 0  # rows under a key that was declared lost, which `left` does not count
    file_has_remains: bool = False  # a reader kept the old bytes from leaving SQLite's log

    @property
    def is_complete(self) -> bool:
        return not (self.left or self.file_has_remains)


def encrypt(
    ledger: Ledger, on_progress: Callable[[int], object] = int, lost_keys: Collection[str] = ()
) -> Encrypted:
    """Encrypt all stored content with the first of `encryption_keys`, and refuse plain writes.

    The tables are read again until nothing is left to do. It is safe to interrupt and repeat this.
    `on_progress` is given the number of rows rewritten so far.

    `lost_keys` has the ids of keys that nobody has any more. Rows encrypted with those keys stay as
    they are, in case a key turns up again.
    """
    ledger.check()
    keys = ledger.keyring
    for id in lost_keys:
        if id in keys.ids:
            raise SettingsError(f"The key {id} is not lost, since `encryption_keys` has it.")
    keys.ledger_ids = tuple(id for id in keys.ledger_ids if id not in lost_keys)
    keys.require()
    if not keys.ids:
        raise SettingsError(
            'There is no key to encrypt with. Set encryption_keys = ["${OUTBOX_KEY}"], where the '
            "variable holds the output of `openssl rand -base64 32`."
        )
    ledger.run(ledger_keys.add_own())
    ledger.run(guard.install(ledger.layout))
    for id in lost_keys:
        ledger.run(digests.replace_lost_secret(id))
    done = Encrypted(keys.ids[0])
    for _ in range(_MOST_PASSES):
        done.left, unreadable = 0, Counter[str]()
        for batch in paced(_one_pass(ledger), ledger.layout):
            done.left += batch.found
            done.rewritten += batch.rewritten
            unreadable += batch.unreadable
            on_progress(done.rewritten)
        done.lost = sum(unreadable.pop(id, 0) for id in lost_keys)
        done.left, done.unreadable = done.left - done.lost, dict(unreadable)
        if done.left == unreadable.total():
            break
    if not done.left:
        ledger.run(ledger_keys.forget_others())
        done.file_has_remains = ledger.sqlite_file is not None and not clean_file(ledger)
    return done


def _one_pass(ledger: Ledger) -> Iterator[resealing.Batch]:
    for content in CONTENT:
        after = None
        while batch := ledger.run(resealing.next_batch(ledger.layout, content, after)):
            after = batch.last
            yield batch


def findings(ledger: Ledger) -> Iterator[tuple[str, str]]:
    """Yield a (level, message) pair for each thing that `outbox doctor` says about encryption."""
    own, needed = ledger.keyring.ids, ledger.run(ledger_keys.read())
    if not own and not needed:
        yield "ok", "Off."
        return
    found = []
    for key in needed:
        if key.id not in own:
            fix = "Add it to `encryption_keys`."
            found.append(("problem", f"The ledger needs the key {key.id}, which is not set. {fix}"))
        if key.missed_ago is not None and key.missed_ago < _RECENTLY:
            what = f"could not decrypt effects under the key {key.id} {key.missed_ago:.0f} s ago"
            fix = "They wait for a relay that has it. The relay's log names one."
            found.append(("problem", f"The relay {key.missed_by} {what}. {fix}"))
    if not ledger.run(guard.is_installed(ledger.layout)) or not needed:
        fix = "Run `outbox encrypt` once every process has `encryption_keys`."
        found.append(("warning", f"The ledger may hold plain text, and still accepts it. {fix}"))
    elif others := [key.id for key in needed if key.id in own[1:]]:
        fix = f"Run `outbox encrypt` once every process has {own[0]} first."
        found.append(("warning", f"Some content may be under {', '.join(others)}. {fix}"))
    yield from found or [("ok", f"New content is encrypted with the key {own[0]}.")]
