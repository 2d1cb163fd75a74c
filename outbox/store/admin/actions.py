"""The kinds of operator action, as an effect's history stores them."""

from enum import StrEnum

from outbox.db.sql import Program, Sql

_RELEASED_BEFORE = Sql(
    """SELECT seq FROM {wanted} WHERE (
        SELECT count(*) FROM {events}
        WHERE seq = wanted.seq AND kind IN ('resolved_not_applied', 'retried')
    ) > 0""",
    wanted="seq bigint",
)


class Action(StrEnum):
    """What an operator can do to an effect. Each value is the kind of event left in its history."""

    APPLIED = "resolved_applied"
    NOT_APPLIED = "resolved_not_applied"
    ABANDON = "abandoned"
    CANCEL = "cancelled"
    RETRY = "retried"


def released_before(seqs: list[int]) -> Program[set[int]]:
    """Return the seqs among `seqs` that an operator has ever retried or resolved as not applied."""
    return {seq for (seq,) in (yield _RELEASED_BEFORE(wanted=seqs))}
