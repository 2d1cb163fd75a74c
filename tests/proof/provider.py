"""A model provider. It keeps its contract and no more, and its ledger is the judge."""

from dataclasses import dataclass
from math import inf

from outbox.model.states import Contract


@dataclass(eq=False)
class Request:
    key: str
    contract: Contract
    sent_at: float
    is_repeat: bool
    acts_until: float  # its sender can push it along until then
    landed: bool = False

    @property
    def deadline(self):
        """The last moment at which the contract lets it land."""
        contract, bounds = self.contract, [inf]
        if contract.settle is not None:
            bounds.append(self.acts_until + contract.settle)
        if contract.dedupes_for:
            in_time = self.sent_at + contract.timeout + (contract.settle or 0)
            bounds.append(in_time if self.is_repeat else max(in_time, self.acts_until))
        return min(bounds)


@dataclass
class _Memory:
    forgotten_at: float
    applied: bool = False


class Provider:
    """One ledger for all targets: an effect that two of them apply is a duplicate too."""

    def __init__(self):
        self.ledger = []  # (key, target), in the order of application
        self.in_flight = []
        self._seen = set()
        self._memories = {}

    @property
    def applied(self):
        return [key for key, _ in self.ledger]

    def may_yet_apply(self, key):
        return [request for request in self.in_flight if request.key == key]

    def receive(self, key, contract, now):
        request = Request(key, contract, now, key in self._seen, now + contract.timeout)
        self._seen.add(key)
        self._memory(request, now)  # the window opens even if nothing is applied
        self.in_flight.append(request)
        return request

    def land(self, request, now):
        self.in_flight.remove(request)
        request.landed = True
        memory = self._memory(request, now)
        if not memory.applied:
            memory.applied = True
            self.ledger.append((request.key, request.contract.target))

    def drop(self, request):
        self.in_flight.remove(request)

    def pass_time(self, until, *, landing):
        """What can't land later than `until` lands at its last moment, or never."""
        for request in sorted(self.in_flight, key=lambda request: request.deadline):
            if request.deadline <= until and landing:
                self.land(request, request.deadline)
            elif request.deadline <= until:
                self.drop(request)

    def _memory(self, request, now):
        if not request.contract.dedupes_for:
            return _Memory(now)
        place = request.key, request.contract.target
        if place not in self._memories or self._memories[place].forgotten_at < now:
            self._memories[place] = _Memory(now + request.contract.dedupes_for)
        return self._memories[place]
