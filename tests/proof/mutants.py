"""Small changes to the source that each remove a rule, and the tests that must then fail."""

import importlib
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from types import CodeType

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Mutant:
    rule: int
    name: str
    file: str
    old: str
    new: str
    test: str
    # For those that the state machine must find too: where the change is, and in what weather.
    function: str = ""
    weather: str = ""

    def source(self, root=ROOT):
        text = (root / self.file).read_text()
        if text.count(self.old) != 1:
            raise LookupError(
                f"{self.file} has {self.old!r} {text.count(self.old)} times, not once. "
                "Bring this mutant up to date in tests/proof/mutants.py."
            )
        return text.replace(self.old, self.new)

    def apply_in_memory(self, monkeypatch):
        module = importlib.import_module(self.file.removesuffix(".py").replace("/", "."))
        code = compile(self.source(), self.file, "exec")
        names = self.function.split(".")
        function = reduce(getattr, names, module)
        for name in names:
            [code] = [c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name]
        monkeypatch.setattr(function, "__code__", code)


_RULES, _CLAIMS = "tests/outbox/model/test_rules.py::", "tests/outbox/store/test_claims.py::"
_RELAY, _FAULTS = "tests/relay/engine/test_relay.py::", "tests/relay/engine/test_relay_faults.py::"
_HTTP, _HERE = (
    "tests/relay/destinations/test_http_connections.py::",
    "tests/proof/test_rule_edges.py::",
)
_STICKY = f"{_RULES}TestDoubtIsSticky::"
_DEDUPE = f"{_RULES}TestResendingOnAPromiseToDedupe::"
_ABSENCE = f"{_RULES}TestResendingOnAbsence::"
_ORDER = "tests/outbox/store/test_ordering.py::"
_HELD = "tests/relay/engine/test_held_keys.py::"
_INTAKE, _CHANGES = "outbox/store/delivery/intake.py", "outbox/store/delivery/changes.py"
_ORDERED_CLAIMS = "outbox/store/delivery/ordered_claims.py"
_HELD_KEYS = "relay/engine/held_keys.py"

MUTANTS = [
    Mutant(1, "a call starts after its lease", "relay/destinations/attempts.py",
        "now < self.claim.good_until and ", "",
        f"{_HERE}test_a_destination_checks_the_lease_at_the_last_moment",
        "Attempt.may_start", "frozen relays"),
    Mutant(1, "a worker ignores the lease", "relay/destinations/support/workers.py",
        "now >= attempt.claim.good_until or ", "",
        f"{_RELAY}test_no_call_starts_once_its_lease_could_have_lapsed"),
    Mutant(1, "claims are not durable", "outbox/db/dialects/postgresql/macros.py",
        "set_config('synchronous_commit', 'on', true)", "'off'",
        f"{_FAULTS}test_a_claim_is_durable_even_where_commits_are_not_by_default"),
    Mutant(1, "leases are not renewed", "outbox/store/delivery/claims.py",
        "SET lease_until = {now} + :lease", "SET lease_until = lease_until + 0 * :lease",
        f"{_RELAY}test_a_long_call_keeps_its_lease_and_holds_up_no_other_outcome"),
    Mutant(2, "any attempt can end a claim", _CHANGES,
        " and self.claim.token == claim.token", "",
        f"{_CLAIMS}test_a_stale_attempt_cannot_end_a_newer_one",
        "LockedEffect.is_in", "late outcomes"),
    Mutant(2, "an old ABSENT speaks for a new attempt", "outbox/store/recovery/lookups.py",
        "(moved_on or entry.claim is not None)", "False",
        f"{_CLAIMS}test_absence_does_not_speak_for_an_attempt_made_after_the_question"),
    Mutant(2, "late outcomes are dropped", "outbox/store/delivery/outcomes.py",
        "            number = numbers[entry.seq, claim.token]\n", "            continue\n",
        f"{_CLAIMS}test_a_late_success_settles_an_effect_that_is_queued_for_a_resend"),
    Mutant(2, "a retry's success overwrites a late one", "outbox/store/delivery/changes.py",
        "yield _DISTURB(touched=list(outdated))", "pass",
        "tests/outbox/store/test_retried_successes.py::"
        "test_a_late_success_beside_the_new_claim_counts_as_a_duplicate"),
    Mutant(2, "a second success goes unnoticed", "outbox/model/rules.py",
        "status.duplicated or first != claim", "False",
        f"{_RULES}test_a_second_success_reveals_a_duplicate"),
    Mutant(3, "any report clears all doubt", "outbox/model/rules.py",
        "attempts=max(status.attempts, attempt.number), doubts=others)",
        "attempts=max(status.attempts, attempt.number), doubts=())",
        f"{_STICKY}test_a_rejection_ends_in_unknown",
        "after_report", "retries"),
    Mutant(3, "a cancel does not block resends", "outbox/model/rules.py",
        "    if status.stop:\n        return ResendBlock.STOPPED\n", "",
        f"{_STICKY}test_a_cancel_or_an_expiry_is_remembered_until_absence_makes_it_final"),
    Mutant(4, "the window never closes", "outbox/model/rules.py",
        "_first_sent_at(status) + min(windows) - margin", "FOREVER",
        f"{_DEDUPE}test_a_turn_outside_the_window_is_unknown_at_once",
        "window_closes_at", "retries"),
    Mutant(4, "the window has no margin", "outbox/model/rules.py",
        "min(windows) - margin", "min(windows)",
        f"{_DEDUPE}test_the_window_leaves_room_for_the_timeout_and_then_settle"),
    Mutant(4, "ABSENT counts before settle", "outbox/model/rules.py",
        "if began <= settled_at(status, contract):", "if False:",
        f"{_ABSENCE}test_the_lookup_must_begin_after_the_attempts_end_plus_settle",
        "absence_block", "late landings"),
    Mutant(5, "a lost attempt ends with its lease", "outbox/model/rules.py",
        "return self.lease_until + self.contract.timeout", "return self.lease_until",
        f"{_DEDUPE}test_it_waits_for_a_lost_attempt_to_end_unless_repeats_are_harmless"),
    Mutant(5, "an overdue call counts as ended", "outbox/store/delivery/outcomes.py",
        "    claim, _, outcome = report\n",
        "    claim, _, outcome = report\n"
        "    if outcome.ending is Ending.OVERDUE:\n"
        "        outcome = Outcome(Ending.UNKNOWN)\n",
        f"{_RELAY}test_no_resend_starts_beside_a_thread_that_lives",
        "_apply_report", "threads"),
    Mutant(6, "every lookup is trusted", "outbox/model/rules.py",
        "None if trusted else ResendBlock.UNTRUSTED", "None",
        f"{_RELAY}test_absence_is_believed_only_from_a_lookup_that_finds_something",
        "absence_block", "wrong lookups"),
    Mutant(6, "a lookup need not find its witness", "outbox/recovery/reconciler.py",
        "isinstance((await ask_all(lookup, [effect]))[0], Found)", "True",
        f"{_RELAY}test_a_lookup_that_misses_what_is_known_to_be_applied_licenses_nothing"),
    Mutant(7, "only today's contract and target count", "outbox/model/rules.py",
        "[*stored, contract]", "[contract]",
        f"{_DEDUPE}test_both_contracts_must_allow_it",
        "_contracts", "deploys"),
    Mutant(7, "a new target needs no operator", "outbox/model/rules.py",
        "_contracts(status, contract)}) > 1", "_contracts(status, contract)}) > 99",
        f"{_ABSENCE}test_what_it_does_not_prove"),
    Mutant(7, "a tenant's new URL gets the resend", "outbox/recovery/targets.py",
        "if stored not in (None, _digest(effect, target)):", "if False:",
        "tests/relay/destinations/test_http_endpoints.py::TestChangedUrl"),
    Mutant(8, "a relay always claims ahead", "relay/destinations/base.py",
        "return bool(self.settings.dedupes_for)", "return True",
        f"{_RELAY}test_with_no_promise_to_dedupe_no_more_than_concurrency_is_ever_claimed"),
    Mutant(8, "idle connections are reused", "relay/destinations/http/clients.py",
        "[(pycurl.MAXAGE_CONN, 1)]", "[]",
        f"{_HTTP}test_only_a_deduping_provider_gets_a_connection_idle_for_over_a_second"),
    Mutant(8, "the breaker never opens", "relay/engine/breaker.py",
        "if len(self._failing) < self._threshold:", "if True:",
        f"{_RELAY}TestCircuitBreaker::test_probes_back_off_and_one_success_resumes_sending"),
    Mutant(8, "Retry-After is ignored", "outbox/model/rules.py",
        "outcome.retry_after or 0.0", "0.0", f"{_RULES}test_retry_after_outranks_max_delay"),
    Mutant(9, "SIGTERM does not wait for calls", "relay/runner.py",
        "            await self._finish_calls()\n", "",
        f"{_FAULTS}test_sigterm_puts_nothing_in_doubt"),
    Mutant(9, "a stopping relay sends what it has claimed", "relay/engine/dispatcher.py",
        "        self._stopping = True\n        self._executor.give_back()\n",
        "        self._stopping = True\n",
        f"{_HERE}test_a_stopping_relay_gives_back_what_it_has_not_sent"),
    Mutant(9, "an unacknowledged claim is left to lapse", "relay/engine/dispatcher.py",
        "            self.recorder.give_back_unacknowledged(claim)\n", "",
        f"{_FAULTS}test_a_claim_whose_acknowledgement_is_lost_is_given_back_unsent"),
    Mutant(9, "a relay claims before it has reported", "relay/engine/dispatcher.py",
        " or self.recorder.is_behind", "",
        f"{_HERE}test_nothing_is_claimed_while_an_outcome_cannot_be_recorded"),
    Mutant(9, "a stopping relay starts a job's next step", "idempotency/jobs/stopping.py",
        "        stop_point()\n", "",
        "tests/idempotency/jobs/test_stopping.py::"
        "test_sigterm_lets_the_running_step_finish_and_starts_no_other"),
    Mutant(10, "an approval covers any content", "outbox/store/admin/decisions.py",
        "if shown_fingerprint(entry.id, stored) != seen.fingerprint:", "if False:",
        "tests/outbox/approval/test_enqueued.py::"
        "test_only_an_approval_of_the_content_that_was_seen_lets_it_be_sent"),
    Mutant(10, "a verdict hits any attempt", "outbox/operations/actions.py",
        "if (state, attempts) != (target.state, target.attempts):", "if False:",
        f"{_HERE}test_a_verdict_on_an_earlier_attempt_is_refused"),
    Mutant(10, "a repeated command releases the next attempt", "outbox/operations/refusals.py",
        "if released and not refusal:", "if False:",
        f"{_HERE}test_a_repeated_verdict_does_not_release_the_next_attempt"),
    Mutant(10, "not applied needs no force before settle", "outbox/operations/refusals.py",
        "if wait > 0 and not request.force:", "if False:",
        f"{_HERE}test_not_applied_needs_force_before_settle_and_is_on_record"),
    Mutant(10, "a verdict leaves no who and why", "outbox/operations/actions.py",
        "request.action, request.actor, request.reason)", 'request.action, "", "")',
        f"{_HERE}test_not_applied_needs_force_before_settle_and_is_on_record"),
    # Order is a promise of its own, and has the number after the rules'.
    Mutant(11, "the intake overtakes a key's line", _INTAKE,
        ') AS k WHERE {first_place("k.ordering_key")} IS NOT NULL', ") AS k WHERE false",
        f"{_ORDER}test_a_key_has_a_line_only_while_it_is_blocked"),
    Mutant(11, "a key is taken from another relay", _INTAKE,
        "{_TAKEN_KEYS} AND EXISTS (SELECT 1 FROM taken)", "{_TAKEN_KEYS} AND false",
        f"{_ORDER}test_a_relay_follows_only_its_own_claims"),
    Mutant(11, "a disturbed claim is followed", _INTAKE, "(disturbed OR NOT", "(NOT",
        f"{_ORDER}test_a_claim_that_another_process_has_changed_is_not_followed"),
    Mutant(11, "a claim acts on what it read before its lock", _ORDERED_CLAIMS,
        " WHERE turn.n = (SELECT o.turn FROM outlook o)", "",
        f"{_ORDER}test_a_claim_that_waited_for_the_lock_sees_what_happened_meanwhile"),
    Mutant(11, "a changed effect jumps from the intake to its line", _CHANGES,
        "if (seq := entry.seq) in in_intake:", "if (seq := entry.seq) < 0:",
        f"{_ORDER}test_an_effect_that_changes_in_the_intake_keeps_its_place"),
    Mutant(11, "what is given back loses its place", _CHANGES,
        "seq + ordering.FRONT)", "seq + ordering.FRONT * bool(entry.status.attempts))",
        f"{_ORDER}test_claims_of_one_key_can_end_in_any_order"),
    Mutant(11, "a line is claimed while its key is held", "outbox/store/delivery/ordering.py",
        "for key in new if key not in taken]", "for key in new]",
        f"{_ORDER}test_a_line_waits_for_the_claim_that_holds_its_key"),
    Mutant(11, "a later claim does not wait", _HELD_KEYS,
        "elif sending.get(key) in followed:", "elif False:",
        f"{_HELD}test_a_later_claim_waits_for_the_last_effect_of_its_key_only",
        "HeldKeys._add", "busy keys"),
    Mutant(11, "a failure misses the claim that is being made", _HELD_KEYS,
        "if key in stopped_keys:", "if False:",
        f"{_HELD}test_a_failure_stops_its_key_in_later_claims_and_in_one_being_made",
        "HeldKeys._add", "busy keys"),
]  # fmt: skip
