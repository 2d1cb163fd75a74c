"""Encodes an intent without a database."""

from outbox.model.intents import EffectRow, Intent, check_intents


def encode_intent(namespace: str, destination: str, intent: Intent) -> EffectRow:
    """Return the row that `enqueue` would insert for the intent."""
    [checked] = check_intents(namespace, destination, [intent], "raise").each
    return checked.row
