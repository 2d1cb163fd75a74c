"""Two relays, a job and an operator act on the real store in any order, through any fault."""

import sys
from collections import Counter
from contextlib import suppress
from itertools import product, takewhile
from random import Random

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from outbox.errors import ActionRefused
from outbox.model.states import CLOSED, Contract, Ending, State
from outbox.operations import Action, Operations
from outbox.recovery.reconciler import recover_lost_claims
from outbox.store.admin import decisions, overview
from outbox.store.delivery import reading
from tests.proof.provider import Provider
from tests.proof.stage import Link
from tests.proof.stepped_relay import LEASE, SteppedRelay
from tests.support.transitions import unlisted_transitions

TIMEOUT, SETTLE, WINDOW = 4, 6, 60
CONTRACTS = {
    "lookup": Contract("here", TIMEOUT, settle=SETTLE),
    "dedupes": Contract("here", TIMEOUT, dedupes_for=WINDOW),
    "both": Contract("here", TIMEOUT, dedupes_for=WINDOW, settle=SETTLE),
    "nothing": Contract("here", TIMEOUT),
    "moved": Contract("elsewhere", TIMEOUT, dedupes_for=WINDOW, settle=SETTLE),
}
# How a call ends for the relay, and whether the provider applies it at that moment.
FATES = {
    "answer lost": (Ending.UNKNOWN, True),
    "delayed": (Ending.UNKNOWN, False),
    "applied": (Ending.APPLIED, True),
    "refused": (Ending.NOT_APPLIED, False),
    "rejected": (Ending.REJECTED, False),
}
PAGE, SOURCE = 3, 12
LONG_ENOUGH = LEASE + TIMEOUT + SETTLE + 1
RELAYS = (0, 1)
MOSTLY = (True, True, True, False)
LOSSES = (None,) * 6 + ("acknowledgement", "request")
SEEDS = st.binary(min_size=6, max_size=6)
MOVES = []
# A run has one weather, which mostly replaces these choices, so that one kind of fault piles up.
WEATHERS = {
    "mixed": {},
    "frozen relays": {
        "then": ("hold", "applied"),
        "awake": [()],
        "seconds": [LONG_ENOUGH],
        "first_contract": ["lookup"],
    },
    "late outcomes": {"then": ("call", "call", "refused"), "awake": [()], "seconds": [LONG_ENOUGH]},
    "retries": {
        "first_contract": ["dedupes"],
        "then": ("answer lost", "refused"),
        "seconds": (1, 1, 1, WINDOW),
    },
    "late landings": {"first_contract": ("lookup", "both"), "then": ["delayed"], "seconds": (1, 5)},
    "threads": {"then": ["thread"], "awake": [RELAYS], "seconds": [5], "limit": [1]},
    "wrong lookups": {
        "first_contract": ["lookup"],
        "then": ["answer lost"],
        "wrong_url": [True],
        "seconds": [LONG_ENOUGH],
    },
    "busy keys": {
        "first_contract": ["dedupes"],
        "pattern": ("aab", "aaa"),
        "expires": [None],
        "who": [0],
        "limit": [1],
        "lost": [None],
        "then": ("call", "call", "call", "applied", "refused"),
        "meanwhile": (None, "refused"),
        "seconds": [1],
    },
    "blocked keys": {
        "pattern": ("aab", "aaa"),
        "delay": [3],
        "then": ("hold", "call", "refused", "applied"),
        "seconds": (1, 5),
    },
    "tenants": {"tenants": ("xxy", "xxx", "x-y"), "pattern": ("---", "aaa", "aab", "-aa")},
    "tenants' retries": {
        "tenants": ("xxy", "xxx"),
        "pattern": ("---", "aaa", "aab"),
        "first_contract": ("dedupes", "both"),
        "then": ("answer lost", "refused", "call", "applied"),
        "seconds": (1, 1, 5, LONG_ENOUGH),
    },
    "deploys": {
        "then": ("answer lost", "call"),
        "contract": ("moved", "dedupes"),
        "asking": [None],
    },
    "approvals": {"pattern": ("--a", "aab", "aaa"), "tenants": ("---", "xxy")},
}


def move(weight, when=lambda machine: True, **choices):
    """A step that can be taken `when`, with one of the `choices` for each parameter."""

    def register(method):
        MOVES.append((method, weight, when, choices))
        return method

    return register


class Broken(AssertionError):
    """A promise to users does not hold."""


def require(condition, message):
    if not condition:
        raise Broken(message)


class Machine(RuleBasedStateMachine):
    def __init__(self, stage, weather, seen):
        """`seen` counts the kinds of event that the histories hold in the end."""
        super().__init__()
        self.stage, self.seen, self.name = stage, seen, stage.next_scene()
        self.weather = weather
        self.provider, self.operations = Provider(), Operations(stage.box.ledger)
        self.relays, self.unrecorded_answers = [], []
        self.lines = {}  # the ordering key of each committed effect, in the order of enqueueing
        self.cancelled, self.abandoned, self.contracts = set(), set(), set()
        self.unapproved = set()
        self.seqs, self.repeats = [], Counter()

    @initialize(seed=SEEDS)
    def begin(self, seed):
        self.seed, chance = seed, Random(seed)
        first_contract, self.pattern, self.expires, self.delay = self._choose(
            chance,
            first_contract=("lookup", "dedupes", "lookup", "dedupes", "both", "nothing"),
            pattern=("---", "---", "--a", "aab", "aaa"),  # the ordering keys of a page
            expires=(None, None, None, 30),
            delay=(None, None, None, 3),
        ).values()
        # The tenants of a page. Each tenant has ordering keys of its own.
        self.tenants = Random(seed).choice(WEATHERS[self.weather].get("tenants", ["---"]))
        note(f"# tenants {self.tenants}")
        note(f"# {self.weather}: {first_contract}, keys {self.pattern}, expires {self.expires}")
        self.relays = [self._new_relay(first_contract), self._new_relay(first_contract)]
        self._commit_witness()
        self.run_job(commits=True)

    # Left to choose among many rules, Hypothesis turns half of them off and repeats itself, and
    # rarely gets as far as a resend. With a seed for each step it still shrinks to few steps.
    @rule(seed=SEEDS)
    def step(self, seed):
        chance = Random(f"{self.seed} {seed} {self.repeats[seed]}")
        self.repeats[seed] += 1
        possible = [each for each in MOVES if each[2](self)]
        [(method, _, _, choices)] = chance.choices(possible, [each[1] for each in possible])
        arguments = self._choose(chance, **choices)
        note(f"# {method.__name__} {arguments}")
        method(self, **arguments)

    @move(1.5, commits=MOSTLY)
    def run_job(self, commits):
        box, made = self.stage.box, {}
        with (
            box.cursor(self.name, source="numbers", schema="count/1", start=0) as cursor,
            self.stage.app.engine.connect() as tx,
        ):
            tx.begin()
            end = min(cursor.position + PAGE, SOURCE)
            for n in range(cursor.position, end):
                key, line = str(n), self.pattern[n % PAGE].strip("-") or None
                times = (
                    {"expires": self.expires} if n % 2 else {"delay": self.delay if n % 4 else None}
                )
                tenant = self.tenants[n % PAGE].strip("-") or None
                place = {"ordering_key": line, "tenant": tenant}
                # A replay leaves `approval` out, which must not release the effect.
                held = self.weather == "approvals" and n % PAGE != 1 and key not in self.lines
                self.unapproved |= {key} if held else set()
                receipt = box.enqueue(tx, self.name, n, key=key, approval=held, **place, **times)
                require(receipt.created == (key not in self.lines), f"{key} was enqueued twice")
                made[key] = line and (tenant, line)
            cursor.advance(tx, end)
            tx.commit() if commits else tx.rollback()
        if commits:
            self._note_committed(made)

    @move(0.3)
    def rewind_and_replay(self):
        cursors = self.stage.box.cursors
        [cursor] = cursors.list(self.name)
        cursors.rewind(self.name, to=0, expect_generation=cursor.generation, reason="model")
        self.run_job(commits=True)

    @move(
        8,
        lambda self: self._has(State.PENDING),
        who=RELAYS,
        limit=(1, 3, 3),
        lost=LOSSES,
        then=(*FATES, "answer lost", "delayed", "hold", "hold", "call", "call", "thread", "thread"),
        records=MOSTLY,
        meanwhile=(None, None, None, None, "refused", "applied", "delayed"),
    )
    def claim(self, who, limit, lost, then, records, meanwhile):
        """The relay's calls may meet the fate `meanwhile` while the claim's answer is under way."""
        relay = self.relays[who]
        self._claim(relay, limit, lost, lambda: meanwhile and self._work(relay, meanwhile, records))
        if then != "hold":
            self._work(relay, then, records)

    @move(3, lambda self: self._busy_relays(), pick=RELAYS, then=(*FATES, "call"), records=MOSTLY)
    def carry_on(self, pick, then, records):
        """Also how a frozen relay wakes, with late starts and late outcomes."""
        self._work(_pick(self._busy_relays(), pick), then, records)

    @move(0.5, lambda self: self._busy_relays(), pick=RELAYS)
    def give_back(self, pick):
        _pick(self._busy_relays(), pick).give_all_back()

    @move(1, who=RELAYS, faults=[(), *product(LOSSES[-3:], repeat=2)])
    def record(self, who, faults):
        self.relays[who].write(faults)

    @move(1.5, who=RELAYS, contract=(*CONTRACTS, None, None, None, None))
    def crash_and_restart(self, who, contract):
        """With a contract, the restart is a deploy that changes the settings."""
        old = self.relays[who]
        old.crash()
        same = next(name for name, contract in CONTRACTS.items() if contract == old.contract)
        self.relays[who] = self._new_relay(contract or same)

    @move(
        6,
        seconds=(1, 1, 5, LEASE + 1, LEASE + TIMEOUT + 1, LONG_ENOUGH, LONG_ENOUGH, WINDOW - 5),
        awake=((), (), (), (0,), (1,), RELAYS),
        landing=(True, False),
        recovers=MOSTLY,
        asking=(None, *RELAYS),
        wrong_url=(False,),
    )
    def wait(self, seconds, awake, landing, recovers, asking, wrong_url=False):
        """Relays that are awake keep their leases. The others are frozen meanwhile."""
        renewing = [self.relays[who] for who in awake if self.relays[who].calls]
        until = self.stage.now + seconds
        while self.stage.now < until:
            now = min(until, self.stage.now + LEASE - 2) if renewing else until
            self.provider.pass_time(now, landing=landing)
            self.stage.set_clock(now)
            for relay in renewing:
                relay.write()
        if recovers:
            self.stage.wait_for(recover_lost_claims(Link(self.stage)))
        if asking is not None:
            self.look_up(asking, wrong_url, records=True)

    @move(1, lambda self: self.provider.in_flight, pick=range(SOURCE))
    def land_late(self, pick):
        self.provider.land(_pick(self.provider.in_flight, pick), self.stage.now)

    @move(
        2,
        lambda self: self._has(State.UNKNOWN),
        who=RELAYS,
        wrong_url=(True, False),
        records=MOSTLY,
    )
    def look_up(self, who, wrong_url, records):
        if self.relays[who].contract.settle is not None:
            programs = self.relays[who].look_up(wrong_url=wrong_url)
            for program in programs if records else ():
                self.stage.run(program)
            self.unrecorded_answers += () if records else programs

    @move(0.5, lambda self: self.unrecorded_answers)
    def record_old_answers(self):
        self.stage.run(self.unrecorded_answers.pop(0))

    @move(
        2,
        lambda self: self._unsettled(),
        pick=range(SOURCE),
        action=(Action.CANCEL, Action.ABANDON, *["verdict"] * 4),
    )
    def operate(self, pick, action):
        """The operator is honest, and relies on being refused when it is too early."""
        troubled = [effect for effect in self._unsettled() if effect.attempts]
        effect = _pick(troubled or self._unsettled(), pick)
        key = effect.key
        if action == "verdict":
            if any(request.contract.settle is None for request in self.provider.may_yet_apply(key)):
                return  # no setting says how long to wait, so the operator has to know
            action = Action.APPLIED if key in self.provider.applied else Action.NOT_APPLIED
            action = Action.RETRY if effect.state is State.FAILED else action
        with suppress(ActionRefused):
            self.operations.act(action, self.name, key, reason="model", attempt=effect.attempts)
            if action in (Action.CANCEL, Action.ABANDON):
                (self.cancelled if action is Action.CANCEL else self.abandoned).add(key)

    @move(5, lambda self: self._undecided(), pick=range(SOURCE), approves=MOSTLY)
    def decide(self, pick, approves):
        key, approvals = _pick(self._undecided(), pick).key, self.operations.approvals
        with suppress(ActionRefused):  # it has expired
            (approvals.approve if approves else approvals.deny)(self.name, key, reason="model")
            self.unapproved.remove(key) if approves else self.cancelled.add(key)

    @invariant()
    def the_ledger_has_no_duplicate_and_is_in_order(self):
        applied, keys = self.provider.applied, list(self.lines)
        require(len(applied) == len(set(applied)), f"duplicate: {applied}")
        for place, key in enumerate(applied):
            require(key in self.lines, f"{key} was applied and never committed")
            for earlier in keys[: keys.index(key)] if self.lines[key] else ():
                if self.lines[earlier] == self.lines[key] and earlier not in self.abandoned:
                    dropped = earlier in self.cancelled and earlier not in applied
                    require(dropped or earlier in applied[:place], f"out of order: {applied}")

    @move(1)
    def count_effects(self):
        counts = self.stage.run(overview.status()).destinations[self.name]
        states = Counter(effect.state for effect in self._effects())
        require(Counter(counts) == states, f"miscounted: {counts} for {states}")

    @invariant()
    def states_tell_the_truth(self):
        self.effects = self._effects()
        for effect in self.effects:
            key, applied = effect.key, effect.key in self.provider.applied
            require(not effect.status.duplicated or applied, f"{key} is no duplicate")
            if effect.state is State.SUCCEEDED:
                require(applied, f"silent loss: {key} is succeeded, and was not applied")
            elif effect.state is not State.RUNNING and not effect.in_doubt:
                certain = not applied and not self.provider.may_yet_apply(key)
                require(certain, f"false certainty: {key} is {effect.state} with no doubt")
            elif effect.state in (State.FAILED, State.CANCELLED):
                raise Broken(f"false certainty: {key} is {effect.state}, and in doubt")

    def teardown(self):
        if self.relays and sys.exception() is None:
            self._let_all_end()
            self.the_ledger_has_no_duplicate_and_is_in_order()
            self.states_tell_the_truth()
            self._require_nothing_forgotten()
            events = self.stage.layout.table("events")
            columns = "state_before, kind, state_after"
            rows = self.stage.app.sql(f"SELECT {columns} FROM {events} WHERE seq >= {self.seqs[0]}")
            unlisted = unlisted_transitions(rows)
            require(not unlisted, f"not in the table of transitions: {unlisted}")
            self.seen.update(kind for _, kind, _ in rows)

    def _let_all_end(self):
        """The faults stop. Whatever is wrongly queued now gets sent."""
        for relay in self.relays:
            self._work(relay, "applied", records=True)
        while self.unrecorded_answers:
            self.record_old_answers()
        for name, seqs in self.stage.run(decisions.expired()).items():
            self.stage.run(decisions.expire(name, seqs))
        for _ in range(SOURCE + 2):
            before = [(effect.state, effect.status.doubts) for effect in self._effects()]
            self._deliver(self.relays[0])
            self.wait(LONG_ENOUGH, (), landing=True, recovers=True, asking=0)
            if before == [(effect.state, effect.status.doubts) for effect in self._effects()]:
                break
        self._deliver(self.relays[0])
        for request in self.provider.in_flight[:]:
            self.provider.land(request, self.stage.now)

    def _require_nothing_forgotten(self):
        held_lines = set()
        can_tell = self.contracts <= {"lookup", "both"}
        for effect in self._effects():
            key, state, line = effect.key, effect.state, self.lines[effect.key]
            if state in (State.PENDING, State.RUNNING) and key not in self.unapproved:
                require(line in held_lines, f"silent loss: {key} stays {state}")
            require(not (can_tell and state is State.UNKNOWN), f"the lookup never settled {key}")
            if line and state not in CLOSED:
                held_lines.add(line)

    def _choose(self, chance, **choices):
        usual = WEATHERS[self.weather]
        return {
            name: chance.choice(usual[name] if name in usual and chance.random() < 0.8 else values)
            for name, values in choices.items()
        }

    def _has(self, state):
        return any(effect.state is state for effect in self.effects)

    def _unsettled(self):
        return [e for e in self.effects if e.state not in (State.SUCCEEDED, State.CANCELLED)]

    def _undecided(self):
        return [effect for effect in self.effects if effect.awaits_approval]

    def _busy_relays(self):
        return [relay for relay in self.relays if relay.waiting or relay.calls]

    def _new_relay(self, contract):
        self.contracts.add(contract)
        return SteppedRelay(self.stage, self.name, CONTRACTS[contract], self.provider)

    def _commit_witness(self):
        """A success for lookups to prove themselves on."""
        with self.stage.app.engine.begin() as tx:
            self.stage.box.enqueue(tx, self.name, 0, key="witness")
        self._note_committed({"witness": None})
        self._deliver(self.relays[0])

    def _note_committed(self, made):
        new = [key for key in made if key not in self.lines]
        self.seqs += [self.stage.box.get(self.name, key).seq for key in new]
        self.lines |= made

    def _effects(self):
        effects = self.stage.run(reading.by_seq(self.name, self.seqs))
        require(len(effects) == len(self.seqs), "silent loss: an effect is gone")
        return sorted(effects, key=lambda effect: effect.seq)

    def _claim(self, relay, limit, lost=None, meanwhile=lambda: None):
        effects = relay.claim(False, limit, lost)
        effects += relay.claim(True, limit, lost, meanwhile) if any(self.lines.values()) else []
        if self.tenants != "---":
            effects += relay.claim(False, limit, lost, meanwhile, of_tenants=True)
        for effect in effects:
            require(effect.key not in self.cancelled, f"{effect.key} is claimed after its cancel")
            require(effect.key not in self.unapproved, f"{effect.key} is claimed with no approval")
        return effects

    def _deliver(self, relay):
        for _ in range(SOURCE + 1):
            if not self._claim(relay, SOURCE):
                return
            self._work(relay, "applied", records=True)

    def _work(self, relay, then, records):
        """Start what waits. If `then` is a fate, every call of the relay meets it."""
        while relay.waiting or (then in FATES and relay.calls):
            if relay.waiting:
                if call := relay.start(is_thread=then == "thread"):
                    self._require_alone(call)
                    self._require_its_turn(call.request.key)
            else:
                ending, lands = FATES[then]
                relay.end(relay.calls[0], ending, lands=lands)
        if records:
            relay.write()

    def _require_its_turn(self, key):
        over = {*self.provider.applied, *self.cancelled, *self.abandoned}
        for earlier, line in takewhile(lambda each: each[0] != key, self.lines.items()):
            is_ahead = line and line == self.lines[key] and earlier not in over
            require(not is_ahead, f"out of turn: {key} is sent before {earlier} is applied")

    def _require_alone(self, call):
        for other in (other for relay in self.relays for other in relay.calls):
            if other is not call and other.request in self.provider.may_yet_apply(call.request.key):
                ended = other.request.acts_until <= self.stage.now
                require(ended, f"overlap: {call.request.key} is sent beside a call that lives")


def _pick(items, number):
    return items[number % len(items)]
