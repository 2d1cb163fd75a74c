"""Stands in for a card processor. It drops no repeats: every request is a charge.

The card "declined" is refused. The card "slow" is charged, but the answer never arrives.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

CHARGES = Path("charges.jsonl")


class CardDeclined(Exception):
    pass


@dataclass
class Charge:
    reference: str
    cents: int


def charge(card: str, cents: int, reference: str) -> Charge:
    if card == "declined":
        raise CardDeclined("the card was declined")
    made = Charge(reference, cents)
    with CHARGES.open("a") as charges:
        charges.write(json.dumps(asdict(made)) + "\n")
    if card == "slow":
        raise TimeoutError("no answer from the processor")
    return made


def search(reference: str) -> Charge | None:
    lines = CHARGES.read_text().splitlines() if CHARGES.exists() else []
    charges = (Charge(**json.loads(line)) for line in lines)
    return next((made for made in charges if made.reference == reference), None)
