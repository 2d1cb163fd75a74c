"""The SQL of an audit: reads the ledger's effects, and records what the provider has applied."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from outbox.db.sql import BEGIN_READ, Program, Sql
from outbox.model import rules
from outbox.model.states import NEW, State
from outbox.store.delivery.changes import LockedEffect, begin_change
from outbox.store.delivery.outcomes import recover_entry
from outbox.store.delivery.rows import STATUS_JOIN
from outbox.store.delivery.successes import oldest

# The fingerprint of an adopted effect. Nobody knows what it was sent with, so any payload matches.
ANY_CONTENT = b""

# Setting by_caller keeps an adopted effect out of the queue, so that no relay sends it.
_ADOPT = Sql(
    """INSERT INTO {effects}
        (id, key, destination, fingerprint, payload, is_json, by_caller, created_at, due_at)
    SELECT id, key, :destination, :fingerprint, :payload, false, true, {now}, {now}
    FROM {found} WHERE true ON CONFLICT (id) DO NOTHING RETURNING CAST(id AS text), seq""",
    found="id uuid, key text",
)
_BY_IDS = Sql(
    f"""SELECT CAST(e.id AS text), e.seq, e.destination, e.key,
        coalesce(s.state, '') = 'succeeded'
    FROM {{wanted}} JOIN {{effects}} e ON e.id = wanted.id {STATUS_JOIN}""",
    wanted="id uuid",
)
_SINGLE_SUCCESSES = Sql("""SELECT seq FROM {standings}
    WHERE destination = :destination AND seq > :after AND state = 'succeeded'
    ORDER BY seq LIMIT :limit""")
_TIMES = Sql(
    f"""SELECT e.seq, s.changed_at, e.created_at
    FROM {{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}} {STATUS_JOIN} ORDER BY e.seq""",
    wanted="seq bigint",
)


class LedgerMatch(NamedTuple):
    """The effect in the ledger that has the same id as a record of the provider's."""

    seq: int
    destination: str
    key: str
    has_succeeded: bool


class Success(NamedTuple):
    """A succeeded effect: when it succeeded (`at`) and when it was enqueued, in seconds."""

    seq: int
    at: float
    created_at: float


class Adoption(NamedTuple):
    """A provider's record that has no effect in the ledger, and is to be added as a success."""

    id: str
    key: str  # empty if the provider keeps only the id
    evidence: str


def by_ids(ids: Collection[str]) -> Program[dict[str, LedgerMatch]]:
    """Look up effects by id. Ids that the ledger does not have are left out."""
    return {id: LedgerMatch(*rest) for id, *rest in (yield _BY_IDS(wanted=list(ids)))}


def successes(destination: str, after: int, limit: int) -> Program[list[Success]]:
    """Read up to `limit` of the destination's succeeded effects, in order after the seq `after`."""
    yield BEGIN_READ()
    singles = yield _SINGLE_SUCCESSES(destination=destination, after=after, limit=limit)
    seqs = [seq for (seq,) in singles] + (yield from oldest(destination, after, limit))
    rows = yield _TIMES(wanted=sorted(seqs)[:limit])
    return [Success(seq, at / 1e6, created_at / 1e6) for seq, at, created_at in rows]


def settle(
    destination: str, evidence: Mapping[int, str], states: Collection[State], actor: str
) -> Program[set[int]]:
    """Record effects as applied, because an audit found them at the provider.

    `evidence` maps each effect's seq to a description of what the audit found, which goes into the
    effect's history. Only effects in one of `states` are changed, and their seqs are returned.
    """
    change = yield from begin_change(destination, evidence)
    settled = set()
    for seq, entry in change.entries.items():
        recover_entry(change, entry)
        if entry.shown_state in states:
            change.apply(entry, rules.after_found(entry.status), "audited", actor, evidence[seq])
            settled.add(seq)
    yield from change.save()
    return settled


def adopt(destination: str, records: Collection[Adoption], actor: str) -> Program[set[str]]:
    """Add a provider's records to the ledger as succeeded effects, and return the ids added.

    A record whose id the ledger already has is skipped.
    """
    change = yield from begin_change(destination, ())
    by_id = {record.id: record for record in records}
    found = [(record.id, record.key) for record in records]
    added = yield _ADOPT(destination=destination, fingerprint=ANY_CONTENT, payload=b"", found=found)
    for id, seq in added:
        entry = change.entries[seq] = LockedEffect(
            seq=seq,
            ordering_key=None,
            queue=destination,
            by_caller=True,
            enqueued_due=change.now_micros,
            expires_at=None,
            size=0,
            loaded=NEW,
            status=NEW,
            check_at=None,
            claim=None,
            id=id,
            created_at=change.now,
            pruned=False,
        )
        change.apply(entry, rules.after_found(NEW), "adopted", actor, by_id[id].evidence)
    yield from change.save()
    return {id for id, _ in added}
