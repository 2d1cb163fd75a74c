"""What an operator can ask and do, for the CLI, the dashboard and Python callers alike."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

from msgspec.structs import replace

from outbox.common.batches import sharing_the_lock, slices
from outbox.common.durations import DurationLike
from outbox.config.parsing import seconds, suggest
from outbox.config.settings import Settings
from outbox.cursors import Cursors
from outbox.errors import ActionRefused, EffectNotFound, SettingsError
from outbox.ledger import DatabaseLike, Ledger
from outbox.model.actors import who, why
from outbox.model.causes import cause_of
from outbox.model.effects import Effect, moment
from outbox.model.filters import EVERYTHING, Filter, InvalidFilter
from outbox.model.keys import Key, check_name, key_text
from outbox.model.payloads import encode_json
from outbox.model.results import MAX_RESULT_BYTES
from outbox.model.states import Contract, State
from outbox.operations import doctor, undeclared
from outbox.operations.incidents import Incident, group
from outbox.operations.retention import Pruned, PruningPass
from outbox.operations.selections import Applied, Selection, in_safe_order, states_for
from outbox.recovery import restoring
from outbox.store.admin import actions, incidents, overview, pauses, search
from outbox.store.admin.actions import Action, ActionTarget, OperatorAction, Skip
from outbox.store.admin.overview import Status
from outbox.store.admin.pauses import Pause
from outbox.store.admin.undeclared import attempts_by_exception
from outbox.store.cursors.effects import provenance
from outbox.store.delivery import reading
from outbox.store.delivery.reading import Story, Summary
from outbox.store.idempotency import jobs, unattended
from outbox.store.recovery import restores

_FOUND_AT_ONCE = 50_000
_BATCH = 500  # effects that are loaded, or changed under the destination's lock, together
_SAMPLE = 5


class Page(NamedTuple):
    effects: list[Summary]
    next: int | None  # pass it as `before` for the following page; None on the last


class Operations:
    """`terms` has the destinations' current contracts, where they are known.

    `also` names destinations that may have no effects yet, besides those of the settings.
    """

    def __init__(
        self,
        database: "DatabaseLike | Ledger" = None,
        contract: Mapping[str, Contract] = {},
        *,
        also: Collection[str] = (),
    ) -> None:
        database = Settings.load() if database is None else database
        self.ledger = database if isinstance(database, Ledger) else Ledger(database)
        self._contract, self._configured = contract, {*contract, *also}
        self._tables = database.destinations if isinstance(database, Settings) else {}
        self._configured.update(self._tables)

    def status(self, also: Collection[str] = ()) -> Status:
        """`also` names destinations to show even if they have no effects."""
        stoppage = self.ledger.run(restoring.sending_blocks(self.ledger.sqlite_file))
        return replace(
            self.ledger.run(overview.status({*also, *self._configured})),
            configured=frozenset(self._configured),
            stalled_cursors=Cursors(self.ledger).stalled(),
            stalled_jobs=self.ledger.run(jobs.stalled()),
            has_moved=stoppage.halt is not None,
            held=stoppage.held,
            withheld=stoppage.describe(),
            open_restores=[r for r in self.ledger.run(restores.history()) if r.is_open],
            incidents=self.incidents(),
            rejected=self.ledger.run(unattended.rejected()),
            unattended=self.ledger.run(unattended.unattended()),
        )

    def incidents(self, which: Filter = EVERYTHING) -> list[Incident]:
        """The unknown and failed effects, grouped by cause and time. The largest group first."""
        if incidents.can_count(which):
            counts = self.ledger.run(incidents.counts(which))
        else:
            effects = self.each(which.narrowed(changed_since=which.changed_since or moment(0)))
            counts = [incidents.count_of(effect) for effect in effects]
        return self.ledger.run(group(counts, which))

    def doctor(self, *, old_after: DurationLike = doctor.OLD_TRANSACTION) -> list[doctor.Check]:
        age = seconds(old_after, "old_after")
        return doctor.examine(self.ledger, age, self.status, self.advice_on_exceptions)

    def advice_on_exceptions(self, destination: str) -> dict[str, str]:
        """The `not_applied` line for each exception that keeps leaving its effects in doubt."""
        table = self._tables.get(destination, {})
        if table.get("type") != "python":
            return {}
        declared = table.get("not_applied", ())
        return {
            raised: advice
            for raised, count in self.ledger.run(attempts_by_exception(destination)).most_common()
            if count >= undeclared.REPEATS
            and (advice := undeclared.advice(destination, raised, declared))
        }

    def destinations(self) -> list[str]:
        """Those that have settings, effects, a pause or a live relay."""
        return sorted({*self._configured, *self.ledger.run(overview.destinations())})

    def check_destination(self, name: str) -> None:
        """Refuse a misspelt name, on which an action would seem to work."""
        check_name(name, "destination name", SettingsError)
        if name not in self._configured and name not in (names := self.destinations()):
            raise SettingsError(f"There is no destination {name!r}. {suggest(name, names)}")

    def page(
        self, which: Filter = EVERYTHING, *, limit: int = 100, before: int | None = None
    ) -> Page:
        """The newest effects first."""
        if not 0 < limit <= _FOUND_AT_ONCE:
            raise InvalidFilter(f"A page has 1 to {_FOUND_AT_ONCE:,} effects. `each` gives more.")
        start = search.NEWEST if before is None else min(max(before, 0), search.NEWEST)
        found = self.ledger.run(search.page(which, start, limit + 1))
        return Page(found[:limit], found[limit - 1].seq if len(found) > limit else None)

    def each(self, which: Filter = EVERYTHING, *, limit: int | None = None) -> Iterator[Summary]:
        """Every match once, newest first, in little memory and with no transaction kept open."""
        for batch in self._batches(which, limit):
            yield from batch

    def effects(
        self, destination: str | None = None, state: State | None = None, limit: int = 100
    ) -> list[Effect]:
        """The newest effects, with their payloads and results."""
        seqs = self.ledger.run(search.seqs(Filter(destination, state), search.NEWEST, limit))
        return self.ledger.run(reading.by_seq(destination, seqs))

    def story(self, destination: str, key: Key) -> Story:
        story = self._story(self.ledger.effect_id(destination, key))
        if story is None and destination not in (names := self.destinations()):
            raise EffectNotFound(
                f"There is no destination {destination!r}. {suggest(destination, names)}"
            )
        if story is None:
            raise EffectNotFound(
                f"{destination} has no effect with the key {key_text(key)!r}. "
                "`outbox list` shows the keys."
            )
        return story

    def story_by_id(self, id: UUID | str) -> Story:
        """By the id that providers see."""
        text = str(Filter(id=id).id)
        story = self._story(text)
        if story is None:
            raise EffectNotFound(f"No effect has the id {text}. Is it from another installation?")
        return story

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
        """Resolve, cancel or retry one effect, if it is still at `attempt`."""
        action, stored = Action(action), None
        if result is not None:
            if action is not Action.APPLIED:
                raise ActionRefused("Only an effect that was applied has a result. Leave it out.")
            stored = encode_json(result, "result", MAX_RESULT_BYTES)
        contract, named = self._contract.get(destination), attempt is not None
        verdict = OperatorAction(action, who(by), why(reason), stored, force, named, contract)
        effect = self.story(destination, key).effect
        target = ActionTarget(
            effect.seq,
            effect.id_text,
            effect.state,
            effect.attempts if attempt is None else attempt,
        )
        self.ledger.run(actions.act(destination, target, verdict))
        return self.story(destination, key)

    def select(
        self, action: Action, which: Filter, *, force: bool = False, again: bool = False
    ) -> Selection:
        """Count what an action by filter would change. `apply` then does it."""
        selection = Selection(Action(action), force, again)
        seen: set[int] = set()  # an effect can move from one state to the next meanwhile
        for state in states_for(selection.action, which.state):
            for batch in self._batches(which.narrowed(state=state), None):
                fresh = [effect for effect in batch if effect.seq not in seen]
                seen.update(effect.seq for effect in fresh)
                for name in {effect.destination for effect in fresh}:
                    self._add_to(selection, name, [e for e in fresh if e.destination == name])
        for targets in selection.targets.values():
            targets.sort()
        if selection.action is Action.RETRY and not (selection.count or selection.skipped):
            for incident in self.incidents(which.narrowed(state=State.UNKNOWN)):
                selection.skipped[Skip.UNKNOWN] += incident.count
        return selection

    def apply(self, selection: Selection, *, reason: str, by: str | None = None) -> Applied:
        """Act on the selected effects that have not changed since, committing batch by batch."""
        *_, done = self.apply_in_steps(selection, reason=reason, by=by)
        return done

    def apply_in_steps(
        self, selection: Selection, *, reason: str, by: str | None = None
    ) -> Iterator[Applied]:
        """`apply`, giving the totals so far at the start and after each batch."""
        actor, reason = who(by), why(reason)
        done = Applied(0, Counter())
        yield done
        for name, targets in selection.targets.items():
            verdict = self._verdict(selection, name)._replace(actor=actor, reason=reason)
            batches = slices(in_safe_order(selection.action, targets), _BATCH)
            for batch in sharing_the_lock(batches, self.ledger.layout.postgresql):
                skipped = self.ledger.run(actions.act_on_many(name, batch, verdict))
                done = Applied(done.changed + len(batch) - skipped.total(), done.skipped + skipped)
                yield done

    def prune(self, older_than: DurationLike, *, dry_run: bool = False) -> Pruned:
        """Empty the successes, cancellations and rejected wrapped calls that are that old."""
        pruning = self.prune_in_steps(older_than, dry_run=dry_run)
        for _ in pruning:
            pass
        return pruning.pruned

    def prune_in_steps(self, older_than: DurationLike, *, dry_run: bool = False) -> PruningPass:
        return PruningPass(self.ledger, seconds(older_than, "older_than"), dry_run=dry_run)

    def finish_job(self, name: str, key: Key) -> None:
        """Expect nothing more of a stalled job. Its steps keep their states."""
        key = key_text(key)
        if not any((job.name, job.key) == (name, key) for job in self.ledger.run(jobs.stalled())):
            raise ActionRefused(f"There is no stalled job {name!r} {key!r}. See `outbox status`.")
        id = self.ledger.effect_id(name, key)
        self.ledger.run(jobs.mark(id, name, key, jobs.STALLED_AFTER, finished=True))

    def pause(self, destination: str, *, reason: str, by: str | None = None) -> bool:
        """Stop relays from claiming its effects. False if it was paused already.

        The reason is recorded in either case.
        """
        return self._set_paused(destination, True, who(by), why(reason))

    def resume(self, destination: str, *, reason: str, by: str | None = None) -> bool:
        """False if it was not paused."""
        return self._set_paused(destination, False, who(by), why(reason))

    def current_pause(self, destination: str) -> Pause | None:
        """The pause in force. Its `requests` are everyone who has asked for it."""
        return self.ledger.run(pauses.current()).get(destination)

    def pauses(self, destination: str) -> list[Pause]:
        """Every pause and resume, oldest first."""
        return self.ledger.run(pauses.history(destination))

    def _story(self, id: str) -> Story | None:
        story = self.ledger.run(reading.story(id))
        if story:
            stoppage = self.ledger.run(restoring.sending_blocks(self.ledger.sqlite_file))
            story = replace(story, withheld=stoppage.describe(story.effect.destination))
        if story and story.summary.run:
            return replace(story, made_by=self.ledger.run(provenance(id)))
        return story

    def _set_paused(self, destination: str, paused: bool, actor: str, reason: str) -> bool:
        self.check_destination(destination)
        return self.ledger.run(pauses.set_paused(destination, paused, actor, reason))

    def _batches(self, which: Filter, limit: int | None) -> Iterator[list[Summary]]:
        before, left = search.NEWEST, search.NEWEST if limit is None else limit
        while left > 0:
            wanted = min(left, _FOUND_AT_ONCE)
            seqs = self.ledger.run(search.seqs(which, before, wanted))
            for some in slices(seqs, _BATCH):
                batch = self.ledger.run(search.still_matching(which, some))
                left -= len(batch)
                yield batch
            if len(seqs) < wanted:
                return
            before = seqs[-1]

    def _verdict(self, selection: Selection, destination: str) -> OperatorAction:
        contract = self._contract.get(destination)
        return OperatorAction(
            selection.action, force=selection.force, again=selection.again, contract=contract
        )

    def _add_to(self, selection: Selection, destination: str, effects: list[Summary]) -> None:
        refusals = self.ledger.run(actions.preview(effects, self._verdict(selection, destination)))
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
