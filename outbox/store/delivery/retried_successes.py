"""Records successes of effects that had been tried before, without loading them again.

While a claim is not disturbed, its effects still have the statuses that it read. So the rules are
applied to those statuses in memory, and the database is only written to.
"""

from collections.abc import Mapping

from outbox.common.redaction import safe_detail
from outbox.db.sql import NOW, Program, Sql, micros
from outbox.model import rules
from outbox.model.claims import Claim
from outbox.store.delivery.changes import SAVE_STATUSES
from outbox.store.delivery.rows import to_json

_SAVE_EVENTS = Sql(
    """INSERT INTO {events}
        (seq, attempt, at, began_at, claim, actor, kind, state_before, state_after, detail)
    SELECT seq, :attempt, :now, :began_at, :claim, :actor, 'applied', 'running', 'succeeded', ''
    FROM {applied}""",
    applied="seq bigint",
)


def save(claim: Claim, results: Mapping[int, str | None]) -> Program[None]:
    """Write the statuses and history of effects that have succeeded on a retry.

    Their claim must not be disturbed, and the caller must have removed them from it and hold the
    `effects` lock. `results` maps their seqs to their results as JSON.
    """
    [(now,)] = yield NOW()
    changed, by_attempt = [], dict[int, list[int]]()
    # Retries are claimed by due time. In order of seq, their rows share pages of each index.
    for seq, result in sorted(results.items()):
        status = claim.statuses[seq]
        number = rules.attempt_number(status, claim.token)
        status = rules.after_success(status, claim.token, number)
        changed.append((seq, status.state, None, None, to_json(status), result))
        by_attempt.setdefault(number, []).append(seq)
    yield SAVE_STATUSES(destination=claim.destination, now=now, changed=changed)
    began_at, actor = micros(claim.claimed_at), safe_detail(claim.holder)
    for number, seqs in by_attempt.items():
        yield _SAVE_EVENTS(
            attempt=number, now=now, began_at=began_at, claim=claim.token, actor=actor, applied=seqs
        )
