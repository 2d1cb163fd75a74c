"""Claiming tenants' effects: one claim takes a share from each of the tenants whose turn it is."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from outbox.db.sql import Program, micros
from outbox.model.claims import Claim
from outbox.store.delivery import claims, ordering, queue, tenant_turns
from outbox.store.delivery.claims import ClaimRequest, ClaimResult
from outbox.store.delivery.locking import LINES, begin_locked
from outbox.store.delivery.rate_limit import RateLimit
from outbox.store.delivery.tenant_queues import held_name, queue_name
from outbox.store.delivery.tenant_turns import Turn

_SPARE_TURNS = 32  # read beyond those that can be served, since some may have to wait
_SPARE_ROWS = 100  # each ordered effect has a queue row, and most are not their key's head


class Share(NamedTuple):
    """How many of one tenant's effects a relay is ready to claim now."""

    calls: int  # how many effects it may start sending side by side
    run: int = 1  # how many effects to claim for each of those, to be sent one after the other
    wait: float = 0.0  # seconds by which to put off its turn instead
    is_lagging: bool = False


@dataclass(slots=True, kw_only=True)
class TenantRequest(ClaimRequest):
    """A relay's request for a claim of tenants' effects, with overall and per-tenant limits.

    Two fields of `ClaimRequest` have other meanings here. `spread` is how many calls to the
    provider the relay can start at once, for all tenants together. `run` is the most effects of one
    tenant that may be claimed for one of those slots, to be sent there one after the other. If it
    is 1, each effect without an ordering key needs a slot of its own.
    """

    share_of: Callable[[str, bool], Share]  # takes a tenant, and whether it is stored as lagging
    busy: int = 0  # the most tenants for which `share_of` gives no calls and no wait
    lagging_spread: int = 0  # the part of `spread` that lagging tenants may have
    lagging_first: bool = False  # serve lagging tenants before the others
    each_per_second: float | None = None  # the rate limit of each tenant
    recovered: Collection[str] = ()  # tenants that no longer lag
    arrivals_after: str = ""  # from the previous result; see `tenant_turns.admit_arrivals`


@dataclass(slots=True)
class TenantResult(ClaimResult):
    """The result of claiming tenants' effects, with the order in which to send them."""

    # The seqs that are to be sent one after the other. Each list is within one tenant.
    runs: list[list[int]] = field(default_factory=list)
    is_waiting: bool = False  # due effects wait for one of the relay's calls to end
    blocked: list[str] = field(default_factory=list)  # tenants whose due keys are all claimed
    next_turn: float | None = None  # seconds until a tenant's turn that has not come yet
    arrivals_after: str = ""


@dataclass(slots=True)
class _Portion:
    """What one claim may still take from one tenant, and what it has taken."""

    turn: Turn
    share: Share
    permits: RateLimit
    calls: int = 0
    limit: int = 0  # of effects
    taken: int = 0
    was_tidied: bool = False  # spare queue rows were deleted, so another look may find more


class _Taking:
    """The effects that a claim has removed from tenants' queues so far."""

    def __init__(self, max_bytes: int) -> None:
        self.bytes_left = max_bytes
        self.members: dict[int, str | None] = {}
        self.tenants: dict[int, str] = {}
        self.tried: list[int] = []
        self.runs: list[list[int]] = []
        self.has_new_heads = False

    def add(self, portion: _Portion, seqs: Sequence[int], key: str | None, tried: bool) -> None:
        self.members |= dict.fromkeys(seqs, key)
        self.tenants |= dict.fromkeys(seqs, portion.turn.tenant)
        self.tried += seqs if tried else ()
        portion.limit -= len(seqs)
        portion.taken += len(seqs)


def take(claim: Claim, request: TenantRequest) -> Program[TenantResult]:
    """Claim due effects of the tenants whose turn it is, and fill in `claim`.

    If none is due, no claim is stored.
    """
    destination = claim.destination
    now = yield from begin_locked(destination, LINES)
    if not (yield from claims.is_open(claim)):
        return TenantResult([], 0, False)
    yield from tenant_turns.recover(destination, request.recovered, now)
    permits = yield from RateLimit.read(destination, request.per_second, now)
    limit = min(request.limit, permits.allow(request.calls(request.limit)) * request.per_permit)
    if not limit:
        return TenantResult([], 0, True, (yield from permits.use(0)))
    head_starts = request.spread - request.spread // 4 - request.lagging_first
    after = yield from tenant_turns.admit_arrivals(
        destination, now, request.arrivals_after, head_starts
    )
    page = request.spread + request.busy + _SPARE_TURNS
    turns = yield from tenant_turns.due(destination, now, page, page * bool(request.lagging_spread))
    is_page_full = page in Counter(turn.lagging for turn in turns).values()

    ready, put_off = _sort_out(turns, request, now)
    served = _deal(ready, request, limit)
    by_queue = {queue_name(destination, each.turn.tenant): each for each in served}
    taking = _Taking(request.max_bytes)
    if served:
        # A tenant that has room for one call only takes the two kinds in a changing order.
        if now // 1000 % 2:
            yield from _take_ordered(destination, by_queue, taking, now)
        yield from _take_unordered(by_queue, taking, now, in_runs=request.run > 1)
        if not now // 1000 % 2:
            yield from _take_ordered(destination, by_queue, taking, now)
    for each in served:
        each.turn.turn_at = now
        each.turn.next_permit_at = each.permits.after(request.calls(each.taken))
    yield from tenant_turns.save(destination, put_off + [each.turn for each in served], now)

    result = TenantResult([], 0, False, runs=taking.runs, arrivals_after=after or "")
    still_due = [each for each in served if each.turn.turn_at <= now]
    result.blocked = [e.turn.tenant for e in still_due if not e.taken and not e.was_tidied]
    result.more = bool(
        after is not None
        or taking.has_new_heads
        or (served and (is_page_full or len(served) < len(ready)))
        or any(is_page_full or (turn.turn_at <= now and not turn.paused) for turn in put_off)
        or any(each.was_tidied or 0 < each.taken < each.share.calls for each in still_due)
    )
    is_left_over = len(served) + len(put_off) < len(turns) or not request.lagging_spread
    result.is_waiting = is_left_over or bool(still_due)
    result.wait = yield from permits.use(request.calls(len(taking.members)))
    if not result.more:
        result.next_turn = yield from tenant_turns.next_turn(destination, now)
    if members := taking.members:
        if any(members.values()):  # a claim lists a key for each of its effects, or for none
            members = {seq: key or "" for seq, key in members.items()}
        result.effects = yield from claims.take_chosen(claim, members, taking.tried, now)
        for effect in result.effects:
            effect.tenant = taking.tenants[effect.seq]
    return result


def _sort_out(
    turns: list[Turn], request: TenantRequest, now: int
) -> tuple[list[_Portion], list[Turn]]:
    """Split the tenants into those that may be served now, and those whose turn is put off.

    The turns in the second list have been changed, so the caller must store them with
    `tenant_turns.save`. A tenant in neither list is using all of its share of the concurrency, and
    its turn stays as it is.
    """
    ready, put_off = [], []
    for turn in turns:
        share = request.share_of(turn.tenant, bool(turn.lagging))
        permits = RateLimit.of("", request.each_per_second, turn.next_permit_at, now)
        turn.next_permit_at = permits.after(0)  # the stored one may be from before a clock step
        has_moved, turn.lagging = turn.lagging != share.is_lagging, share.is_lagging
        if turn.paused or share.wait or not permits.allow(1):
            turn.turn_at = now + micros(share.wait)
            put_off.append(turn)
        elif has_moved and turn.lagging:  # it must not keep a place ahead of the healthy ones
            put_off.append(turn)
        elif share.calls > 0:
            ready.append(_Portion(turn, share, permits))
    return ready, put_off


def _deal(ready: list[_Portion], request: TenantRequest, limit: int) -> list[_Portion]:
    """Divide the relay's free calls evenly between `ready` tenants, and return those that got any.

    If there are too few calls for all, the earliest turns win, with lagging tenants last unless
    `request.lagging_first`. `limit` is the most effects for the whole claim. Each tenant's part is
    stored in its `calls` and `limit`.
    """
    ready = sorted(ready, key=lambda each: each.turn.lagging != request.lagging_first)
    calls, lagging_calls = min(request.spread, limit), request.lagging_spread
    served: list[_Portion] = []
    for n, each in enumerate(ready):
        ways = max(min(len(ready) - n, calls), 1)
        allowed = each.permits.allow(limit) * request.per_permit
        each.calls = min(each.share.calls, calls // ways, allowed)
        if each.turn.lagging:
            each.calls = min(each.calls, lagging_calls)
            lagging_calls -= each.calls
        if each.calls:
            each.limit = min(each.calls * each.share.run, max(limit // ways, each.calls), allowed)
            calls, limit = calls - each.calls, limit - each.limit
            served.append(each)
    return served


def _take_unordered(
    portions: dict[str, _Portion], taking: _Taking, now: int, in_runs: bool
) -> Program[None]:
    """Move each tenant's earliest due effects with no ordering key from its queue to `taking`.

    `portions` is by queue name. With `in_runs`, a tenant gives up to its `limit` of effects, and
    otherwise one effect for each of its `calls`.
    """
    counts = {name: each.limit if in_runs else each.calls for name, each in portions.items()}
    wanted = [(name, p.turn.due_at, counts[name]) for name, p in portions.items() if p.calls]
    emptied, shortened = [], []
    for name, rows in (yield from queue.fronts(wanted, False, now)).items():
        portion = portions[name]
        room = min(counts[name], portion.limit)
        seqs: list[int] = []
        for due_at, seq, earlier, size, tried, _ in rows:
            count = min(earlier + 1, room - len(seqs), -(-taking.bytes_left // max(size, 1)))
            if count <= 0:
                break
            seqs += (span := range(seq - earlier, seq - earlier + count))
            taking.add(portion, span, None, tried)
            taking.bytes_left -= count * size
            if count > earlier:
                emptied.append((name, False, due_at, seq))
            else:
                shortened.append((name, False, due_at, seq, earlier - count))
        calls = min(portion.calls, len(seqs))
        taking.runs += [seqs[n::calls] for n in range(calls)]
        portion.calls -= calls
    yield from queue.delete(emptied)
    yield from queue.shorten(shortened)


def _take_ordered(
    destination: str, portions: dict[str, _Portion], taking: _Taking, now: int
) -> Program[None]:
    """Move each tenant's due effects from the front of its keys' lines to `taking`.

    `portions` is by queue name. Ordering keys that a claim holds are skipped. Each key that is
    taken uses one of the tenant's `calls`.
    """
    wanted = [
        (name, each.turn.due_at, each.share.calls + _SPARE_ROWS)
        for name, each in portions.items()
        if each.calls
    ]
    if not (fronts := (yield from queue.fronts(wanted, True, now))):
        return
    held = yield from ordering.held_keys(destination)
    chosen: defaultdict[str, list[str]] = defaultdict(list)
    spent: list[tuple[Any, ...]] = []
    for name, rows in fronts.items():
        portion, keys, seen = portions[name], chosen[name], set()
        for due_at, seq, *_, key in rows:
            is_free = held_name(portion.turn.tenant, key) not in held
            if key not in seen and is_free and len(keys) < min(portion.calls, portion.limit):
                keys.append(key)
                spent.append((name, True, due_at, seq))
            elif key in seen:  # any other key keeps one row, so that a later claim finds it
                spent.append((name, True, due_at, seq))
                portion.was_tidied = True
            seen.add(key)
    yield from queue.delete(spent)

    lines = [(name, key) for name, keys in chosen.items() for key in keys]
    run = {name: portions[name].limit // len(keys) for name, keys in chosen.items() if keys}
    run = {name: min(length, portions[name].share.run) for name, length in run.items()}
    waiting = yield from ordering.fronts(lines, max(run.values(), default=0))
    leaving = []
    for name, key in lines:
        portion, seqs = portions[name], []
        for place, seq, due_at, size, tried in waiting.get((name, key), ())[: run[name]]:
            if due_at is None or due_at > now or taking.bytes_left <= 0:
                break
            seqs.append(seq)
            leaving.append((name, key, place))
            taking.add(portion, [seq], held_name(portion.turn.tenant, key), tried)
            taking.bytes_left -= size
        taking.runs += [seqs] if seqs else []
        portion.calls -= bool(seqs)
        portion.was_tidied |= not seqs
    # By exact place, since an enqueue may just have committed an effect between these.
    yield from ordering.remove(leaving)
    taking.has_new_heads = (yield from ordering.queue_heads(lines)) is not None
