"""`Operations`: the queries and actions behind the `outbox` command and the dashboard."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from msgspec.structs import replace

from outbox.common.batches import slices
from outbox.common.durations import DurationLike
from outbox.config.parsing import seconds, suggest
from outbox.config.settings import Settings
from outbox.errors import ActionRefused, DatabaseUnavailable, EffectNotFound, SettingsError
from outbox.ledger import DatabaseLike, Ledger
from outbox.model.actors import who, why
from outbox.model.causes import cause_of
from outbox.model.effects import Effect, moment
from outbox.model.filters import EVERYTHING, Filter, InvalidFilter
from outbox.model.keys import Key, Label, check_name, key_text, label_text
from outbox.model.payloads import encode_json
from outbox.model.results import MAX_RESULT_BYTES
from outbox.model.states import Contract, State
from outbox.operations import actions, doctor, undeclared
from outbox.operations.actions import ActionTarget, Applied, EffectActionRefused, Selection
from outbox.operations.approvals import Approvals
from outbox.operations.batching import by_destination, paced
from outbox.operations.erasure import Erased, ErasurePass
from outbox.operations.handlers import Handlers
from outbox.operations.incidents import Incident, find_incidents, group
from outbox.operations.jobs import Jobs
from outbox.operations.refusals import OperatorAction, Skip
from outbox.operations.retention import Pruned, PruningPass, Retention
from outbox.operations.stalled_jobs import find_stalled
from outbox.operations.status import Status, gather_status
from outbox.recovery import restoring
from outbox.store.admin import erasure, incidents, overview, pauses, search
from outbox.store.admin.actions import Action
from outbox.store.admin.pauses import Pause
from outbox.store.admin.story import Story, read_story
from outbox.store.delivery import confirming, reading
from outbox.store.delivery.reading import Summary
from outbox.store.idempotency import cancelled_jobs, jobs

_FOUND_AT_ONCE = 50_000
_BATCH = 500  # effects that are loaded, or changed under the destination's lock, together
_SAMPLE = 5


class Page(NamedTuple):
    effects: list[Summary]
    next: int | None  # pass it as `before` for the following page; None on the last


class Operations:
    """Everything that an operator can ask about the ledger or do to it. All methods block.

    `contracts` has the destinations' current contracts by name, where they are known. `also` names
    destinations that exist although they have no settings and no effects yet. Pass `ledger` to
    reuse one that is already open on the same database.
    """

    def __init__(
        self,
        database: "DatabaseLike | Ledger" = None,
        contracts: Mapping[str, Contract] = {},
        *,
        also: Collection[str] = (),
        ledger: Ledger | None = None,
    ) -> None:
        database = Settings.load() if database is None else database
        self.ledger = ledger or (database if isinstance(database, Ledger) else Ledger(database))
        self._contracts, self._configured = contracts, {*contracts, *also}
        settings = database if isinstance(database, Settings) else self.ledger.settings
        self._settings = settings.destinations if settings else {}
        self._configured.update(self._settings)
        self.handlers = Handlers(self.ledger, self._settings)
        self.approvals = Approvals(self.ledger, self.story)
        self.jobs = Jobs(self.ledger)

    def status(self, also: Collection[str] = (), *, tenant: Key | None = None) -> Status:
        """Return what `outbox status` shows. Destinations in `also` appear even if empty.

        With `tenant`, only that tenant's effects are counted, in the destinations that have some.
        """
        self._apply_evidence()
        return gather_status(self.ledger, self._configured, also, Filter(tenant=tenant).tenant)

    def incidents(self, which: Filter = EVERYTHING) -> list[Incident]:
        """Return the unknown and failed effects, grouped by cause and time, largest group first."""
        self._apply_evidence()
        if incidents.can_count(which):
            return self.ledger.run(find_incidents(which))
        # Any `changed_since` limits a filter to unknown and failed effects.
        effects = self.each(which.narrowed(changed_since=which.changed_since or moment(0)))
        return self.ledger.run(group([incidents.count_of(effect) for effect in effects], which))

    def doctor(self, *, old_after: DurationLike = doctor.OLD_TRANSACTION) -> list[doctor.Check]:
        age = seconds(old_after, "old_after")
        return doctor.examine(self.ledger, age, self.status, self.advice_on_exceptions)

    def advice_on_exceptions(self, destination: str) -> dict[str, str]:
        """Return advice for each exception that often leaves this destination's effects in doubt.

        The keys are "module:Class". The advice is on whether to list the exception in the setting
        `not_applied`.
        """
        table = self._settings.get(destination, {})
        if table.get("type") != "python":
            return {}
        declared = table.get("not_applied", ())
        return {
            raised: advice
            for raised, count in self.ledger.run(incidents.count_exceptions(destination))
            if count >= undeclared.REPEATS
            and (advice := undeclared.advice(destination, raised, declared))
        }

    def destinations(self) -> list[str]:
        """Return the destinations that have settings, effects, a pause or a live relay."""
        return sorted({*self._configured, *self.ledger.run(overview.destinations())})

    def check_destination(self, name: str) -> None:
        """Raise SettingsError if there is no destination with this name.

        Otherwise an action such as a pause would seem to work on a misspelt name.
        """
        check_name(name, "destination name", SettingsError)
        self._require_known(name, SettingsError)

    def page(
        self, which: Filter = EVERYTHING, *, limit: int = 100, before: int | None = None
    ) -> Page:
        """Return up to `limit` of the effects that match the filter, newest first.

        For the following page, pass the result's `next`, which is a seq, as `before`.
        """
        if not 0 < limit <= _FOUND_AT_ONCE:
            raise InvalidFilter(f"A page has 1 to {_FOUND_AT_ONCE:,} effects. `each` gives more.")
        self._apply_evidence()
        start = search.NEWEST if before is None else min(max(before, 0), search.NEWEST)
        found = self.ledger.run(search.page(which, start, limit + 1))
        return Page(found[:limit], found[limit - 1].seq if len(found) > limit else None)

    def each(self, which: Filter = EVERYTHING, *, limit: int | None = None) -> Iterator[Summary]:
        """Yield each matching effect once, newest first. No transaction stays open meanwhile."""
        for batch in self._batches(which, limit):
            yield from batch

    def effects(
        self, destination: str | None = None, state: State | None = None, limit: int = 100
    ) -> list[Effect]:
        """Return the newest effects, with their payloads and results."""
        self._apply_evidence()
        seqs = self.ledger.run(search.seqs(Filter(destination, state), search.NEWEST, limit))
        return self.ledger.run(reading.by_seq(destination, seqs))

    def story(self, destination: str, key: Key) -> Story:
        """Return an effect with its history, or raise EffectNotFound."""
        if story := self._story(self.ledger.effect_id(destination, key)):
            return story
        self._require_known(destination, EffectNotFound)
        raise EffectNotFound(
            f"{destination} has no effect with the key {key_text(key)!r}. "
            "`outbox list` shows the keys."
        )

    def story_by_id(self, id: UUID | str) -> Story:
        """Like `story`, but find the effect by its id, which is what providers see."""
        text = str(Filter(id=id).id)
        if story := self._story(text):
            return story
        raise EffectNotFound(f"No effect has the id {text}. Is it from another installation?")

    def act(
        self,
        action: Action,
        destination: str,
        key: Key,
        *,
        reason: str,
        by: str | None = None,
        attempt: int | None = None,
        result: Any = None,
        force: bool = False,
    ) -> Story:
        """Resolve, cancel or retry one effect, and return the effect with its history.

        Raises ActionRefused if the effect's state does not allow the action, or if `attempt` is
        given and is not the number of its latest attempt. `force` allows two risky actions:
        resolving as not applied while the last attempt may still reach the provider, and retrying
        after `on_failed` has run.
        """
        action, stored = Action(action), None
        if result is not None:
            if action is not Action.APPLIED:
                raise ActionRefused("Only an effect that was applied has a result. Leave it out.")
            stored = encode_json(result, "result", MAX_RESULT_BYTES)
        contract, named = self._contracts.get(destination), attempt is not None
        request = OperatorAction(action, who(by), why(reason), stored, force, named, contract)
        effect = self.story(destination, key).effect
        attempts = effect.attempts if attempt is None else attempt
        target = ActionTarget(effect.seq, effect.id_text, effect.state, attempts)
        for refusal in self.ledger.run(actions.act(destination, [target], request)):
            raise EffectActionRefused(refusal.message, refusal.hint, refusal.why)
        return self.story(destination, key)

    def select(
        self, action: Action, which: Filter, *, force: bool = False, again: bool = False
    ) -> Selection:
        """Find the effects that match `which` and that `action` would change. Nothing is changed.

        Pass the result to `apply`. `force` is as for `act`. `again` includes effects that an
        operator has released before, and that have been attempted again since.
        """
        selection = Selection(Action(action), force, again)
        seen: set[int] = set()  # an effect can move from one state to the next meanwhile
        for state in actions.states_for(selection.action, which.state):
            for batch in self._batches(which.narrowed(state=state), None):
                fresh = [(effect.destination, effect) for effect in batch if effect.seq not in seen]
                seen.update(effect.seq for effect in batch)
                for name, effects in by_destination(fresh, _BATCH):
                    self._add_to(selection, name, effects)
        for targets in selection.targets.values():
            targets.sort()
        if selection.action is Action.RETRY and not (selection.count or selection.skipped):
            for incident in self.incidents(which.narrowed(state=State.UNKNOWN)):
                selection.skipped[Skip.UNKNOWN] += incident.count
        return selection

    def apply(self, selection: Selection, *, reason: str, by: str | None = None) -> Applied:
        """Carry out the action of a `Selection`, committing batch by batch.

        Effects that have changed since they were selected are skipped.
        """
        *_, done = self.apply_in_steps(selection, reason=reason, by=by)
        return done

    def apply_in_steps(
        self, selection: Selection, *, reason: str, by: str | None = None
    ) -> Iterator[Applied]:
        """Like `apply`, but yield the running totals at the start and after each batch."""
        actor, reason = who(by), why(reason)
        done = Applied(0, Counter())
        yield done
        for name, targets in selection.targets.items():
            request = self._request(selection, name)._replace(actor=actor, reason=reason)
            # Cancel the newest first. Closing the head of an ordering key would let a relay send
            # the effects behind it before the next batch cancels them.
            batches = slices(targets[:: -1 if request.action is Action.CANCEL else 1], _BATCH)
            for batch in paced(batches, self.ledger.layout):
                skipped = Counter(r.why for r in self.ledger.run(actions.act(name, batch, request)))
                done = Applied(done.changed + len(batch) - skipped.total(), done.skipped + skipped)
                yield done

    def prune(
        self, older_than: DurationLike | None = None, *, failed: bool = False, dry_run: bool = False
    ) -> Pruned:
        """Remove the content and history of the effects that ended more than `older_than` ago.

        A destination with a `retention` of its own uses that age instead. With no
        `older_than`, only such destinations are pruned. The other destinations keep their failed
        and abandoned effects, unless `failed` is true.
        """
        pruning = self.prune_in_steps(older_than, failed=failed, dry_run=dry_run)
        for _ in pruning:
            pass
        return pruning.pruned

    def prune_in_steps(
        self, older_than: DurationLike | None = None, *, failed: bool = False, dry_run: bool = False
    ) -> PruningPass:
        age = None if older_than is None else seconds(older_than, "older_than")
        return PruningPass(self.ledger, Retention.of(age, self._settings, failed), dry_run=dry_run)

    def erase(
        self,
        which: Filter = EVERYTHING,
        *,
        subject: Label | None = None,
        reason: str,
        by: str | None = None,
        dry_run: bool = False,
        vacuum: bool = True,
    ) -> Erased:
        """Remove for good the content of the effects that have `subject` and match `which`.

        Unsent effects are cancelled, and enqueueing an erased key again still sends nothing. On
        SQLite this ends by rewriting the file, unless `vacuum` is false.
        """
        if subject is not None:
            which = which.narrowed(subject=label_text(subject, "subject"))
        erasing = self.erase_in_steps(which, reason=reason, by=by, dry_run=dry_run, vacuum=vacuum)
        for _ in erasing:
            pass
        return erasing.erased

    def erase_in_steps(
        self,
        which: Filter,
        *,
        reason: str,
        by: str | None = None,
        dry_run: bool = False,
        vacuum: bool = True,
    ) -> ErasurePass:
        find = partial(self._batches, limit=None)
        return ErasurePass(
            self.ledger, find, which, reason=reason, by=by, dry_run=dry_run, vacuum=vacuum
        )

    def erasures(self) -> list[erasure.Erasure]:
        """Return the record of every erasure, oldest first."""
        return self.ledger.run(erasure.records())

    def finish_job(self, name: str, key: Key) -> None:
        """Mark a stalled job as finished, and cancel any step at which it sleeps or waits."""
        key = key_text(key)
        if not any((job.name, job.key) == (name, key) for job in self.ledger.run(find_stalled())):
            raise ActionRefused(f"There is no stalled job {name!r} {key!r}. See `outbox status`.")
        id = self.ledger.effect_id(name, key)
        self.ledger.run(cancelled_jobs.cancel_waiting_steps([id]))
        self.ledger.run(jobs.save(id, name, key, jobs.STALLED_AFTER, finished=True))

    def pause(
        self, destination: str, *, reason: str, by: str | None = None, tenant: Label | None = None
    ) -> bool:
        """Stop relays and callers from claiming the destination's effects, or only one tenant's.

        Returns False if the pause was already in force. The reason is recorded in either case.
        """
        return self._set_paused(destination, True, who(by), why(reason), tenant)

    def resume(
        self, destination: str, *, reason: str, by: str | None = None, tenant: Label | None = None
    ) -> bool:
        """End the destination's pause, or one tenant's. Returns False if it was not paused."""
        return self._set_paused(destination, False, who(by), why(reason), tenant)

    def current_pause(self, destination: str, tenant: Label | None = None) -> Pause | None:
        """Return the pause that is in force on the destination or on its `tenant`, or None.

        The result lists everyone who has asked for that pause.
        """
        return self.ledger.run(pauses.find(destination, label_text(tenant, "tenant")))

    def pauses(self, destination: str, tenant: Label | None = None) -> list[Pause]:
        """Return every pause and resume of the destination or its tenant, oldest first."""
        return self.ledger.run(pauses.history(destination, label_text(tenant, "tenant")))

    def _require_known(self, name: str, error: type[Exception]) -> None:
        if name not in self._configured and name not in (names := self.destinations()):
            raise error(f"There is no destination {name!r}. {suggest(name, names)}")

    def _apply_evidence(self) -> None:
        """Update the effects that `box.confirm` has confirmed, since no relay may be running."""
        # A standby or a read-only role can't write, and then shows the state from before.
        with suppress(DatabaseUnavailable):
            while self.ledger.run(confirming.apply_all()):
                pass

    def _story(self, id: str) -> Story | None:
        self._apply_evidence()
        if story := self.ledger.run(read_story(id)):
            blocks = self.ledger.run(restoring.sending_blocks(self.ledger.sqlite_file))
            return replace(story, withheld=blocks.describe(story.effect.destination))
        return None

    def _set_paused(
        self, destination: str, paused: bool, actor: str, reason: str, tenant: Label | None
    ) -> bool:
        self.check_destination(destination)
        name = label_text(tenant, "tenant")
        return self.ledger.run(pauses.set_paused(destination, paused, actor, reason, name))

    def _batches(self, which: Filter, limit: int | None) -> Iterator[list[Summary]]:
        self._apply_evidence()
        before, left = search.NEWEST, search.NEWEST if limit is None else limit
        while left > 0:
            most = min(left, _FOUND_AT_ONCE)
            seqs = self.ledger.run(search.seqs(which, before, most))
            for some in slices(seqs, _BATCH):
                batch = self.ledger.run(search.still_matching(which, some))
                left -= len(batch)
                yield batch
            if len(seqs) < most:
                return
            before = seqs[-1]

    def _request(self, selection: Selection, destination: str) -> OperatorAction:
        contract = self._contracts.get(destination)
        return OperatorAction(
            selection.action, force=selection.force, again=selection.again, contract=contract
        )

    def _add_to(self, selection: Selection, destination: str, effects: Sequence[Summary]) -> None:
        refusals = self.ledger.run(actions.preview(effects, self._request(selection, destination)))
        for effect, refusal in zip(effects, refusals, strict=True):
            if refusal:
                selection.skipped[refusal.why] += 1
                continue
            target = ActionTarget(effect.seq, effect.id, effect.state, effect.attempts)
            selection.targets.setdefault(destination, []).append(target)
            if effect.state in incidents.STATES:
                selection.causes[cause_of(effect.status)] += 1
            if len(selection.sample) < _SAMPLE:
                selection.sample.append(effect)
