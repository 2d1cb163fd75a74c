"""Compares the ledger with a provider's records, and reports or repairs the differences."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from shlex import quote
from typing import NamedTuple
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from outbox.audit.listings import Listed, PartialListing, Record, UnreadableRecords, canonical_id
from outbox.audit.tally import RecordsOfId, Tally
from outbox.common.redaction import brief, safe_detail
from outbox.errors import InvalidKey
from outbox.ledger import Ledger
from outbox.model.keys import effect_id, key_text
from outbox.model.states import State
from outbox.store.admin import audits
from outbox.store.admin.audits import Adoption, LedgerMatch
from outbox.store.delivery import reading

_BATCH = 2000
_LONGEST_NAME = 200
_MOST_VALUES, _LONGEST_VALUE = 20, 60  # limits on the reported values of a status-like field
_OTHER_VALUES = "(others)"
_OPEN = (State.UNKNOWN, State.ABANDONED, State.PENDING)
_NOT_APPLIED = (State.FAILED, State.CANCELLED)
_NONE_OF_OURS = (
    "it holds none of this destination's effects, so it may be of another account or place."
)


class Kind(StrEnum):
    """The ways in which the ledger and the provider can disagree about an effect."""

    APPLIED_TWICE = "applied_twice"
    MISSING = "missing"  # succeeded in the ledger, but a complete listing lacks it
    UNRECORDED = "unrecorded"  # the provider has it, but it has not succeeded in the ledger
    PROVIDER_ONLY = "provider_only"  # the provider has it, and the ledger has no such effect


class Finding(Struct, frozen=True):
    """One effect about which the ledger and the provider disagree."""

    kind: Kind
    id: str
    key: str  # empty if pruned or not known
    state: State | None  # as the audit found it
    records: int = 0  # how many records the provider has of it
    refs: Sequence[str] = ()  # the first records' own ids, or where they were read
    settled: bool = False  # the audit has corrected the ledger


@dataclass
class Report:
    """The result of auditing one destination: counts, and the first findings of each kind."""

    destination: str
    records: int = 0
    without_id: int = 0  # records that name no effect
    of_other_destinations: int = 0  # listed effects that belong to another destination
    matched: int = 0  # effects of this destination that the listing holds
    counts: dict[Kind, int] = field(default_factory=lambda: dict.fromkeys(Kind, 0))
    settled: int = 0
    unverified: int = 0  # succeeded effects that an incomplete listing lacks
    too_recent: int = 0  # not listed, but succeeded too late to be expected there
    partial: str | None = None  # why the listing may be incomplete
    can_be_vouched_for: bool = False  # a person may declare the listing complete
    broke_off: bool = False  # the listing ended with an error
    is_new_name: bool = False  # neither the settings nor the ledger had this destination
    # Status-like fields that no `where` covers, with how many records hold each value.
    statuses: dict[str, Counter[str]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)  # the first of each kind

    @property
    def complete(self) -> bool:
        return self.partial is None

    @property
    def needs_attention(self) -> bool:
        return bool(sum(self.counts.values()) - self.settled or self.unverified or self.broke_off)

    @property
    def status_question(self) -> str | None:
        """A message that asks the user which of the provider's status values mean success.

        It is None unless the records have a field, such as `status`, that may mark some of them as
        failures.
        """
        if not self.statuses:
            return None
        fields = "; ".join(
            f"{name} is " + ", ".join(f"{value!r} ({n:,})" for value, n in values.most_common())
            for name, values in self.statuses.items()
        )
        name = next(iter(self.statuses))
        return (
            f"Perhaps not every record stands for something that was applied: {fields}. Name the "
            f"values that do with --where {quote(f'{name}=VALUE')}, once for each, or with `where` "
            "in a listing's settings. The value * counts them all."
        )


class ListingScope(NamedTuple):
    """The period that a provider's listing covers, and whether the listing is known to be whole.

    The listing should have every effect created after `created_since` and applied before
    `applied_before`. `partial` says why it may be incomplete. `vouched_for` is True if a person has
    declared it complete.
    """

    created_since: float
    applied_before: float
    partial: PartialListing | None
    vouched_for: bool


class ApplyOptions(NamedTuple):
    """The options of `outbox audit --apply`, which corrects the ledger from the findings."""

    actor: str
    reason: str
    overrule: bool  # also settle effects that are recorded as failed or cancelled
    adopt: bool  # also add the records that only the provider has


class Audit:
    """Compares one destination's effects with the provider's records of them.

    Call `add` with every record, then `compare`, then `close`. The ledger is read last, so that
    every listed effect is already in it.
    """

    def __init__(
        self, ledger: Ledger, destination: str, limit: int, on_finding: Callable[[Finding], object]
    ) -> None:
        self._ledger, self._destination, self._namespace = ledger, destination, ledger.check()
        self._limit, self._on_finding = limit, on_finding
        self._report = Report(destination)
        self._tally = Tally()
        self._statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, listed: Listed) -> None:
        if isinstance(listed, list):
            for record in listed:
                self.add(record)
            return
        record = Record(listed) if isinstance(listed, str | UUID) else listed
        if not isinstance(record, Record):
            raise UnreadableRecords(
                f"The listing gave {brief(listed)}. Give effects' ids, or Record(id, ref=...)."
            )
        self._report.records += 1
        id, key = self._identify(record)
        if not id:
            self._report.without_id += 1
            return
        for name, value in record.statuses:
            self._count_status(name, value)
        ref = "" if record.ref is None else _storable(str(record.ref))
        self._tally.add((id, key, ref, record.digest, record.location, record.conclusive))

    def compare(self, scope: ListingScope, applying: ApplyOptions | None) -> Report:
        """Compare the added records with the ledger. With `applying`, also correct the ledger."""
        self._report.statuses = {
            safe_detail(name, _LONGEST_NAME): values
            for name, values in sorted(self._statuses.items(), key=lambda pair: len(pair[0]))
            if any(values)  # an `error` column that is empty throughout says nothing
        }
        if applying and (question := self._report.status_question):
            raise UnreadableRecords(f"Nothing was changed. {question}")
        for groups in self._tally.by_id(_BATCH):
            self._compare_listed(groups, applying)
        self._find_unlisted(scope)
        self._report.findings.sort(key=lambda f: (list(Kind).index(f.kind), f.key, f.id))
        return self._report

    def close(self) -> None:
        self._tally.close()

    def _identify(self, record: Record) -> tuple[str, str]:
        """Return (effect id, key) for a provider's record. Either is "" if it is not known.

        A record that has only a key gets the id that is derived from that key.
        """
        if text := "" if record.id is None else str(record.id).strip():
            return canonical_id(text) or safe_detail(text, _LONGEST_NAME), ""
        if record.key is None or record.key == "":
            return "", ""
        try:
            key = key_text(record.key)
        except InvalidKey as error:
            raise UnreadableRecords(f"In {record.location or 'the listing'}: {error}") from None
        return effect_id(self._namespace, self._destination, key), key

    def _count_status(self, name: str, value: str) -> None:
        values, value = self._statuses[name], value[:_LONGEST_VALUE]
        values[value if value in values or len(values) < _MOST_VALUES else _OTHER_VALUES] += 1

    def _compare_listed(self, groups: list[RecordsOfId], applying: ApplyOptions | None) -> None:
        known = self._ledger.run(audits.by_ids([s.id for s in groups if _is_id(s.id)]))
        adopted: set[str] = set()
        if applying and applying.adopt:
            adoptable = [s for s in groups if s.id not in known and s.conclusive and _is_id(s.id)]
            adopted = self._adopt(adoptable, applying)
            # An effect that was enqueued in the meantime is settled below, like any other.
            known |= self._ledger.run(audits.by_ids([s.id for s in adoptable]))
        ours: list[tuple[RecordsOfId, LedgerMatch]] = []
        for group in groups:
            if group.id in adopted:
                finding = _finding(Kind.PROVIDER_ONLY, group, group.key, None)
                self._note(replace(finding, settled=True))
            if (effect := known.get(group.id)) is None:
                self._note(_finding(Kind.PROVIDER_ONLY, group, group.key, None))
            elif effect.destination == self._destination:
                ours.append((group, effect))
            else:
                self._report.of_other_destinations += 1
        self._report.matched += len(ours)
        self._tally.mark_listed(effect.seq for _, effect in ours)

        others = [effect.seq for _, effect in ours if not effect.has_succeeded]
        states = self._ledger.run(reading.states_of(self._destination, others)) if others else {}
        unrecorded = {}
        for group, effect in ours:
            state = states.get(effect.seq, State.SUCCEEDED)
            if group.conclusive > 1:
                self._note(_finding(Kind.APPLIED_TWICE, group, effect.key, state))
            if group.conclusive and state not in (State.SUCCEEDED, State.RUNNING):
                unrecorded[effect.seq] = _finding(Kind.UNRECORDED, group, effect.key, state)
        settled = self._settle(unrecorded, applying) if applying and unrecorded else set()
        self._report.settled += len(settled)
        for seq, finding in unrecorded.items():
            self._note(replace(finding, settled=seq in settled))

    def _settle(self, findings: dict[int, Finding], applying: ApplyOptions) -> set[int]:
        """Mark the findings' effects as succeeded, and return the seqs of those that changed.

        `findings` is keyed by seq. A failed or cancelled effect changes only with
        `applying.overrule`.
        """
        evidence = {seq: _evidence(applying, f.refs or [f.id]) for seq, f in findings.items()}
        states = _OPEN + _NOT_APPLIED if applying.overrule else _OPEN
        return self._ledger.run(audits.settle(self._destination, evidence, states, applying.actor))

    def _adopt(self, groups: list[RecordsOfId], applying: ApplyOptions) -> set[str]:
        """Add succeeded effects for records that only the provider has. Return their ids."""
        records = [
            Adoption(s.id, s.key, _evidence(applying, _shown(s.names) or [s.id])) for s in groups
        ]
        adopted = self._ledger.run(audits.adopt(self._destination, records, applying.actor))
        self._report.settled += len(adopted)
        return adopted

    def _find_unlisted(self, scope: ListingScope) -> None:
        """Report the effects that succeeded in the ledger, but that the provider's listing lacks.

        Such an effect is reported as missing if the listing is known to be complete from the time
        that the effect was created. Otherwise the absence proves nothing, and the effect is only
        counted as unverified.
        """
        report, partial = self._report, scope.partial
        if partial and partial.vouchable and scope.vouched_for:
            partial = None
        for successes in self._unlisted_successes():
            in_range = [s for s in successes if s.created_at >= scope.created_since]
            expected = [s for s in in_range if s.at <= scope.applied_before]
            report.too_recent += len(in_range) - len(expected)
            can_prove = partial is None or partial.whole_since is not None
            if expected and can_prove and not (report.matched or scope.vouched_for):
                partial = PartialListing(_NONE_OF_OURS, vouchable=True)
            since = 0.0 if partial is None else partial.whole_since
            missing = [s.seq for s in expected if since is not None and s.created_at >= since]
            report.unverified += len(expected) - len(missing)
            if missing:
                for effect in self._ledger.run(reading.summaries(self._destination, missing)):
                    self._note(Finding(Kind.MISSING, effect.id, effect.key, effect.state))
        if partial:
            report.partial = safe_detail(str(partial))
            report.can_be_vouched_for = partial.vouchable
            report.broke_off = not partial.vouchable and partial.whole_since is None

    def _unlisted_successes(self) -> Iterator[list[audits.Success]]:
        after = 0
        while page := self._ledger.run(audits.successes(self._destination, after, _BATCH)):
            unlisted = set(self._tally.unlisted([success.seq for success in page]))
            yield [success for success in page if success.seq in unlisted]
            after = page[-1].seq

    def _note(self, finding: Finding) -> None:
        self._report.counts[finding.kind] += 1
        if self._report.counts[finding.kind] <= self._limit:
            self._report.findings.append(finding)
        self._on_finding(finding)


def _finding(kind: Kind, group: RecordsOfId, key: str, state: State | None) -> Finding:
    return Finding(kind, group.id, key, state, group.records, _shown(group.names))


def _evidence(applying: ApplyOptions, records: Iterable[str]) -> str:
    return f"{applying.reason} (listed as {', '.join(records)})"


def _shown(names: Iterable[str]) -> list[str]:
    return [safe_detail(name, _LONGEST_NAME) for name in names]


def _is_id(text: str) -> bool:
    return canonical_id(text) == text


def _storable(text: str) -> str:
    """Escape lone surrogates, which SQLite can't store."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
