from outbox.model.claims import Claim
from outbox.model.states import Contract
from outbox.store.delivery.withdrawing import with_followers


def test_only_later_effects_of_the_same_ordering_key_leave_a_claim_too():
    claim = Claim("ship", "relay", Contract("target", 1.0), lease=15, asked_at=0)
    # In a claim of tenants' effects, "" stands for no ordering key.
    claim.members = {1: "a", 2: "a", 3: "b", 4: "", 5: "a", 6: ""}
    assert with_followers(claim, {2, 4}) == {2, 4, 5}

    claim.members = {1: None, 2: None}
    assert with_followers(claim, {1}) == {1}
