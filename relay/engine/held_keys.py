"""Keeps each ordering key's effects in order when several of a relay's claims have that key.

A relay claims its next batch while it sends the current one. Within a claim, `Attempt.follower`
keeps the order. Between claims this module does, so executors need not know of it.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from outbox.common.clock import clock
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt, OnOutcome, plan
from relay.destinations.support.workers import AttemptExecutor

_Key: TypeAlias = str | None
_LONGEST_WAIT = 1.0


class HeldKeys:
    """Wraps an executor, so that an ordering key's effects from several claims start in order.

    A later claim's attempts wait here, in `_parked`, until the previous claim's last attempt with
    that key has succeeded. After any other outcome they are given back unsent.
    """

    def __init__(
        self, new_executor: Callable[[OnOutcome], AttemptExecutor], report: OnOutcome
    ) -> None:
        self.executor, self._report = new_executor(self._on_outcome), report
        self._sending: dict[_Key, Claim] = {}  # whose effects of the key the executor has
        self._parked: dict[_Key, list[Attempt]] = {}  # the key's first attempt in each later claim
        self._unfailed: set[Claim] = set()  # claims in which every outcome so far is a success
        self._followed: set[Claim] = set()  # `_unfailed` when the latest claim began
        self._stopped: set[_Key] = set()  # keys with another outcome since then
        self._pending_add: Callable[[], None] | None = None  # adds the claim given to `add_soon`
        self._timer: asyncio.TimerHandle | None = None

    def begin_claim(self) -> list[int]:
        """Note that a claim is about to be made, and return the tokens of claims it may follow.

        Those are this relay's claims of ordered effects in which every outcome so far is a success.
        The new claim may take further effects of the ordering keys that they hold.
        """
        now = clock()
        self._unfailed = {c for c in self._unfailed if c.members and now < c.good_until}
        self._followed, self._stopped = set(self._unfailed), set()
        return [claim.token for claim in self._followed]

    @property
    def has_unsent(self) -> bool:
        return bool(self._pending_add or self._parked) or self.executor.has_unsent

    def running(self) -> Iterator[Attempt]:
        return self.executor.running()

    def add(self, heads: list[Attempt]) -> None:
        """Pass a new claim's attempts to the executor, or park those whose key is still being sent.

        `heads` has the first attempt of each ordering key. Call `begin_claim` before making the
        claim.
        """
        self._add(heads, self._followed, self._stopped)

    def add_soon(self, claim: Claim, effects: list[Effect]) -> None:
        """Turn a claim's effects into attempts and `add` them, in the event loop's next pass.

        The caller can ask for its next claim first, so that the database works meanwhile.
        """
        self._run_pending_add()
        followed, stopped = self._followed, self._stopped
        if effects[0].ordering_key is not None:
            self._unfailed.add(claim)
        self._pending_add = lambda: self._add(
            plan(claim, effects), followed, stopped | self._stopped
        )
        asyncio.get_running_loop().call_soon(self._run_pending_add)

    def give_back(self) -> None:
        self._run_pending_add()
        self._give_back_parked(list(self._parked))
        self.executor.give_back()

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._pending_add = None
        self._parked.clear()
        await self.executor.close()

    def _run_pending_add(self) -> None:
        if add := self._pending_add:
            self._pending_add = None
            add()

    def _add(self, heads: list[Attempt], followed: set[Claim], stopped_keys: set[_Key]) -> None:
        if heads[0].effect.ordering_key is None:
            self.executor.add(heads)
            return
        claim, sending = heads[0].claim, self._sending
        self._unfailed.add(claim)
        ready, stopped = [], []
        for head in heads:
            key = head.effect.ordering_key
            if key in stopped_keys:  # the database did not know of that outcome yet
                stopped.append(head)
            elif sending.get(key) in followed:
                self._parked.setdefault(key, []).append(head)
            else:
                # Any other claim in `sending` was lost, or the database would not give us its key.
                stopped += self._parked.pop(key, ())
                sending[key] = claim
                ready.append(head)
        if ready:
            self.executor.add(ready)
        self._give_back(stopped)
        self._watch_later()

    def _on_outcome(self, attempts: Sequence[Attempt], outcome: Outcome) -> None:
        if not self._sending:
            self._report(attempts, outcome)
        elif outcome.ending is Ending.APPLIED:
            ready = self._pass_keys_on(attempts)
            if ready:  # before the report, which may give back whatever has not started
                self.executor.add(ready)
            self._report(attempts, outcome)
        else:
            self._stop_keys(attempts, has_ended=outcome.ending is not Ending.OVERDUE)
            self._report(attempts, outcome)

    def _pass_keys_on(self, succeeded: Sequence[Attempt]) -> list[Attempt]:
        """Return the parked attempts that may start, now that these attempts have succeeded."""
        sending, parked, ready = self._sending, self._parked, []
        for last in [attempt for attempt in succeeded if attempt.follower is None]:
            key = last.effect.ordering_key
            if sending.get(key) is not last.claim:
                continue
            if key not in parked:
                del sending[key]
                continue
            head, *rest = parked.pop(key)
            if rest:
                parked[key] = rest
            sending[key] = head.claim
            ready.append(head)
        return ready

    def _stop_keys(self, attempts: Sequence[Attempt], has_ended: bool) -> None:
        """Give back later claims' attempts that wait for the ordering keys of `attempts`.

        `attempts` have not succeeded. `has_ended` is False if their calls are overdue and still
        run.
        """
        keys = []
        for attempt in attempts:
            self._unfailed.discard(attempt.claim)
            keys.append(key := attempt.effect.ordering_key)
            is_last = has_ended and attempt.follower is None and not attempt.dropped
            if is_last and self._sending.get(key) is attempt.claim:
                del self._sending[key]
        self._stopped.update(keys)
        self._give_back_parked(keys)

    def _give_back_parked(self, keys: Iterable[_Key]) -> None:
        self._give_back([head for key in keys for head in self._parked.pop(key, ())])

    def _give_back(self, heads: list[Attempt]) -> None:
        for head in heads:
            self._unfailed.discard(head.claim)
            self._stopped.add(head.effect.ordering_key)
            head.stop(self._report)

    def _watch_later(self) -> None:
        if self._parked and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_LONGEST_WAIT / 4, self._watch)

    def _watch(self) -> None:
        """Give back attempts that still wait for an earlier claim a second after being claimed.

        That makes room for effects with other ordering keys.
        """
        self._timer, before = None, clock() - _LONGEST_WAIT
        parked = self._parked.items()
        self._give_back_parked([key for key, heads in parked if heads[0].claim.asked_at < before])
        self._watch_later()
