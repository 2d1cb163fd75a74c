"""Decides whether a failover lost any commits. Nothing here does I/O.

A process vouches by reporting that the new primary has all its marks. A failover is lossless only
if every process that was live before it vouches.
"""

from collections.abc import Sequence
from typing import NamedTuple

from outbox.common.redaction import first_few
from outbox.store.delivery.marks import LIVE_FOR, StoredMark

# The database does not know of a process whose marks were all lost, so such a process gets this
# many seconds to report the loss.
GRACE = 4.0
# Processes that were live before the failover get this long to vouch.
PATIENCE = 15.0
# A longer gap in the database's history looks like a point-in-time recovery.
LONGEST_GAP = 300.0
RELEVANT_FOR = LONGEST_GAP + LIVE_FOR + PATIENCE  # no older mark matters


class FailoverDecision(NamedTuple):
    is_lossless: bool
    reason: str


def judge(marks: Sequence[StoredMark], site: str, now: float) -> FailoverDecision | None:
    """Decide whether the failover to the server `site` lost any commits.

    `marks` are the recent marks of all processes, oldest first. Returns None if it is too early to
    say, because processes may still report.
    """
    reports = [mark for mark in marks if mark.moved_to == site]
    latest = {mark.witness: mark for mark in marks if mark.moved_to is None}
    noticed_at = reports[0].at if reports else now
    history_ends = max((mark.at for mark in latest.values()), default=0.0)
    live = {name for name, mark in latest.items() if mark.alive_until > history_ends}
    if not live or noticed_at - history_ends > LONGEST_GAP:
        return _lossy("no relay or caller was live just before, to vouch that nothing was lost")
    if unsure := live & {report.witness for report in reports if not report.vouches}:
        return _lossy(f"{_listed(unsure)} could not vouch that nothing was lost")
    if missing := live - {report.witness for report in reports}:
        if now < noticed_at + PATIENCE:
            return None
        return _lossy(f"{_listed(missing)} did not return to vouch that nothing was lost")
    if now < noticed_at + GRACE:
        return None
    return FailoverDecision(True, f"a failover lost nothing, as vouched for by {_listed(live)}")


def _lossy(why: str) -> FailoverDecision:
    return FailoverDecision(False, f"a replica was promoted or a backup recovered, and {why}")


def _listed(names: set[str]) -> str:
    return first_few(sorted(names), 5)
